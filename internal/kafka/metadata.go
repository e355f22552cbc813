package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Partition names one partition of a topic.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) String() string { return p.Topic + "/" + strconv.Itoa(int(p.Number)) }

// Compare orders partitions by topic and then number.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Number, other.Number))
}

// Topic is what the cluster says of a topic.
type Topic struct {
	Name        string
	ID          [16]byte // zero before Kafka 2.8
	Partitions  int
	Replication int
	Allowed     int32 // this principal's rights, a bit for each kmsg.ACLOperation; negative if not told
}

// All lists the topic's partitions.
func (t Topic) All() []Partition {
	all := make([]Partition, t.Partitions)
	for i := range all {
		all[i] = Partition{t.Name, int32(i)}
	}
	return all
}

// RequireRead fails if the broker has said that this principal may not read the topic.
func (t Topic) RequireRead() error {
	allows := func(operation kmsg.ACLOperation) bool { return t.Allowed&(1<<operation) != 0 }
	// The topic was described, so a list without Describe was not filled in.
	if allows(kmsg.ACLOperationDescribe) && !allows(kmsg.ACLOperationRead) {
		return &DeniedError{"Read", "topic", t.Name}
	}
	return nil
}

// leader is where a partition is served.
type leader struct {
	address string
	epoch   int32
}

type coordinatorKey struct {
	kind int8
	name string
}

const (
	groupCoordinator int8 = iota
	transactionCoordinator
)

// cluster remembers who serves what, until a request there fails.
type cluster struct {
	mu           sync.Mutex
	brokers      []string // the first is asked for metadata, and goes last when it fails
	controller   string
	leaders      map[Partition]leader
	coordinators map[coordinatorKey]string
	refresh      sync.Mutex // many partitions lose their leader at once, and one refresh serves all
}

func (c *cluster) init(seeds []string) {
	c.brokers = slices.Clone(seeds)
	c.leaders = map[Partition]leader{}
	c.coordinators = map[coordinatorKey]string{}
}

// callAny sends a request that any broker can answer.
func callAny[R kmsg.Response](ctx context.Context, c *Client, body kmsg.Request) (R, error) {
	c.cluster.mu.Lock()
	address := c.cluster.brokers[0]
	c.cluster.mu.Unlock()
	response, err := call[R](ctx, c, request{address: address, body: body})
	if err != nil {
		c.cluster.mu.Lock()
		defer c.cluster.mu.Unlock()
		if brokers := c.cluster.brokers; brokers[0] == address {
			c.cluster.brokers = append(brokers[1:], address)
		}
	}
	return response, err
}

// Describe returns those of the named topics that exist. It never creates one.
func (c *Client) Describe(ctx context.Context, names ...string) (topics map[string]Topic, err error) {
	err = c.retry(ctx, func() error {
		topics, err = c.describeOnce(ctx, names)
		return err
	})
	return topics, err
}

func (c *Client) describeOnce(ctx context.Context, names []string) (map[string]Topic, error) {
	body := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}, IncludeTopicAuthorizedOperations: true}
	for _, name := range names {
		body.Topics = append(body.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := callAny[*kmsg.MetadataResponse](ctx, c, body)
	if err != nil {
		return nil, err
	}

	c.cluster.mu.Lock()
	defer c.cluster.mu.Unlock()
	addresses := map[int32]string{}
	for _, broker := range response.Brokers {
		address := joinAddress(broker.Host, broker.Port)
		addresses[broker.NodeID] = address
		if !slices.Contains(c.cluster.brokers, address) {
			c.cluster.brokers = append(c.cluster.brokers, address)
		}
	}
	c.cluster.controller = cmp.Or(addresses[response.ControllerID], c.cluster.brokers[0])

	topics := map[string]Topic{}
	for _, topic := range response.Topics {
		if topic.Topic == nil || topic.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue
		}
		name := *topic.Topic
		if err := (subject{operation: "Describe", topic: name}).failure(topic.ErrorCode, nil); err != nil {
			return nil, err
		}
		described := Topic{Name: name, ID: topic.TopicID, Partitions: len(topic.Partitions), Allowed: topic.AuthorizedOperations}
		for _, partition := range topic.Partitions {
			described.Replication = len(partition.Replicas)
			if address, ok := addresses[partition.Leader]; ok {
				c.cluster.leaders[Partition{name, partition.Partition}] = leader{address, partition.LeaderEpoch}
			}
		}
		topics[name] = described
	}
	return topics, nil
}

func joinAddress(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func (c *Client) knownLeader(p Partition) (leader, bool) {
	c.cluster.mu.Lock()
	defer c.cluster.mu.Unlock()
	l, ok := c.cluster.leaders[p]
	return l, ok
}

// leader finds a partition's leader, with at most one request.
func (c *Client) leader(ctx context.Context, p Partition) (leader, error) {
	if l, ok := c.knownLeader(p); ok {
		return l, nil
	}
	c.cluster.refresh.Lock()
	defer c.cluster.refresh.Unlock()
	if l, ok := c.knownLeader(p); ok {
		return l, nil
	}
	if _, err := c.describeOnce(ctx, []string{p.Topic}); err != nil {
		return leader{}, err
	}
	if l, ok := c.knownLeader(p); ok {
		return l, nil
	}
	return leader{}, errNoLeader(p)
}

func errNoLeader(p Partition) error { return fmt.Errorf("%v: %w", p, kerr.LeaderNotAvailable) }

func (c *Client) forgetLeader(p Partition) {
	c.cluster.mu.Lock()
	defer c.cluster.mu.Unlock()
	delete(c.cluster.leaders, p)
}

// atLeader retries a request about one partition, wherever its leader is.
func (c *Client) atLeader(ctx context.Context, p Partition, try func(leader) error) error {
	return c.retry(ctx, func() error {
		l, err := c.leader(ctx, p)
		if err != nil {
			return err
		}
		if err = try(l); err != nil {
			c.forgetLeader(p)
		}
		return err
	})
}

// atCoordinator retries a request about a group or a transaction, wherever its coordinator is.
func (c *Client) atCoordinator(ctx context.Context, key coordinatorKey, try func(address string) error) error {
	return c.retry(ctx, func() error {
		address, err := c.coordinator(ctx, key)
		if err != nil {
			return err
		}
		err = try(address)
		if errors.As(err, new(brokenError)) || errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorNotAvailable) {
			c.cluster.mu.Lock()
			defer c.cluster.mu.Unlock()
			delete(c.cluster.coordinators, key)
		}
		return err
	})
}

func (c *Client) coordinator(ctx context.Context, key coordinatorKey) (string, error) {
	c.cluster.mu.Lock()
	address, ok := c.cluster.coordinators[key]
	c.cluster.mu.Unlock()
	if ok {
		return address, nil
	}
	body := &kmsg.FindCoordinatorRequest{CoordinatorType: key.kind, CoordinatorKey: key.name}
	response, err := callAny[*kmsg.FindCoordinatorResponse](ctx, c, body)
	if err != nil {
		return "", err
	}
	if err := (subject{group: key.name, transactional: key.name}).failure(response.ErrorCode, nil); err != nil {
		return "", fmt.Errorf("finding the coordinator of %q: %w", key.name, err)
	}
	address = joinAddress(response.Host, response.Port)
	c.cluster.mu.Lock()
	defer c.cluster.mu.Unlock()
	c.cluster.coordinators[key] = address
	return address, nil
}

// byTopic groups items under their topics, as every request lists them.
func byTopic[T any](items []T, topic func(T) string) map[string][]T {
	grouped := map[string][]T{}
	for _, item := range items {
		grouped[topic(item)] = append(grouped[topic(item)], item)
	}
	return grouped
}

func numbersByTopic(partitions []Partition) map[string][]int32 {
	numbers := map[string][]int32{}
	for _, p := range partitions {
		numbers[p.Topic] = append(numbers[p.Topic], p.Number)
	}
	return numbers
}
