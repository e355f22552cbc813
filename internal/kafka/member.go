package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The members look like ordinary consumers, so that the usual tools show their
// partitions and lag, and the broker keeps the offsets of a live group.
const protocolType = "consumer"

var errDisplaced = errors.New("another process has joined")

// Identity is a member of a group in one generation.
type Identity struct {
	Group      string
	ID         string
	Instance   *string
	Generation int32
}

// Member is this process's place in a consumer group. kafka-go's ConsumerGroup
// has no static membership, and stops its heartbeats before the last commit.
type Member struct {
	Identity
	client         *Client
	session, grace time.Duration
	joins          int
	displaced      time.Time // when another last took its instance ID
}

// NewMember prepares to join a group. Grace is how long a rebalance waits for
// it. With an instance ID, a restart within the session timeout causes no rebalance.
func (c *Client) NewMember(group, instance string, session, grace time.Duration) *Member {
	m := &Member{Identity: Identity{Group: group, Generation: -1}, client: c, session: session, grace: grace}
	if instance != "" {
		m.Instance = &instance
	}
	return m
}

// Assignment is a member's share of one generation.
type Assignment struct {
	Partitions []Partition    // in order
	Counts     map[string]int // how many partitions of each topic were shared out
}

// Join waits for a generation that includes this member. It offers to share
// out the topics in counts, and asks to keep the partitions that it holds.
func (m *Member) Join(ctx context.Context, counts map[string]int, held []Partition) (Assignment, error) {
	m.joins++
	topics := slices.Sorted(maps.Keys(counts))
	// The broker admits only members whose protocol matches, which keeps out
	// one with another input, or one that differs on re-keying.
	protocol := kmsg.JoinGroupRequestProtocol{
		Name:     clientID + ":" + strings.Join(topics, "+"),
		Metadata: encodeOffer(offer{Counts: counts, Join: m.joins, held: held, generation: m.Generation}),
	}
	for {
		assignment, err := m.joinOnce(ctx, protocol)
		switch {
		case errors.Is(err, kerr.UnknownMemberID):
			m.ID = ""
		case errors.Is(err, kerr.MemberIDRequired), errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.IllegalGeneration):
		case errors.Is(err, kerr.InconsistentGroupProtocol):
			return assignment, Fatal(fmt.Errorf("group %q has members with another input or another event.partitioned_by_user, "+
				"or that are another program: stop them all first, or choose another group", m.Group))
		case errors.Is(err, kerr.InvalidSessionTimeout):
			return assignment, Fatal(fmt.Errorf("kafka.session_timeout (%v) is outside the broker's "+
				"group.min.session.timeout.ms and group.max.session.timeout.ms", m.session))
		default:
			return assignment, m.explain(err)
		}
	}
}

func (m *Member) joinOnce(ctx context.Context, protocol kmsg.JoinGroupRequestProtocol) (Assignment, error) {
	body := &kmsg.JoinGroupRequest{
		Group: m.Group, MemberID: m.ID, InstanceID: m.Instance,
		SessionTimeoutMillis: int32(m.session.Milliseconds()), RebalanceTimeoutMillis: int32(m.grace.Milliseconds()),
		ProtocolType: protocolType, Protocols: []kmsg.JoinGroupRequestProtocol{protocol},
	}
	var joined *kmsg.JoinGroupResponse
	err := m.client.atGroup(ctx, m.Group, func(address string) (code int16, err error) {
		joined, err = call[*kmsg.JoinGroupResponse](ctx, m.client,
			request{address: address, body: body, timeout: m.grace + m.client.options.RequestTimeout})
		if err != nil {
			return 0, err
		}
		return joined.ErrorCode, nil
	})
	if err == nil || errors.Is(err, kerr.MemberIDRequired) {
		m.ID = joined.MemberID
	}
	if err != nil {
		return Assignment{}, err
	}
	m.Generation = joined.Generation

	sync := &kmsg.SyncGroupRequest{
		Group: m.Group, Generation: m.Generation, MemberID: m.ID, InstanceID: m.Instance,
		ProtocolType: kmsg.StringPtr(protocolType), Protocol: &protocol.Name,
	}
	if joined.LeaderID == m.ID && !joined.SkipAssignment {
		if sync.GroupAssignment, err = shareOut(joined.Members); err != nil {
			return Assignment{}, err
		}
	}
	var synced *kmsg.SyncGroupResponse
	err = m.client.atGroup(ctx, m.Group, func(address string) (code int16, err error) {
		if synced, err = call[*kmsg.SyncGroupResponse](ctx, m.client, request{address: address, body: sync}); err != nil {
			return 0, err
		}
		return synced.ErrorCode, nil
	})
	if err != nil {
		return Assignment{}, err
	}
	return decodeAssignment(synced.MemberAssignment)
}

// Reclaims reports whether err is the loss of the member's instance ID, and it
// should join again. A JoinGroup that arrives late, its own or a dead
// predecessor's, looks just like a rival. Only a rival comes back at once.
func (m *Member) Reclaims(err error) bool {
	if !errors.Is(err, errDisplaced) || time.Since(m.displaced) < 2*m.session {
		return false
	}
	m.ID, m.displaced = "", time.Now()
	return true
}

// Heartbeat keeps a member in its group. An error means that its generation is over.
func (c *Client) Heartbeat(ctx context.Context, member Identity) error {
	body := &kmsg.HeartbeatRequest{Group: member.Group, Generation: member.Generation, MemberID: member.ID, InstanceID: member.Instance}
	return member.explain(c.atGroup(ctx, member.Group, func(address string) (int16, error) {
		// Several must fit into a session, or one lost reply would end it.
		response, err := call[*kmsg.HeartbeatResponse](ctx, c, request{address: address, body: body, timeout: c.options.RequestTimeout / 2})
		if err != nil {
			return 0, err
		}
		return response.ErrorCode, nil
	}))
}

// Leave hands the member's partitions on at once. A member with an instance ID
// stays until its session ends, since it is expected back.
func (m *Member) Leave(ctx context.Context) error {
	if m.ID == "" || m.Instance != nil {
		return nil
	}
	body := &kmsg.LeaveGroupRequest{Group: m.Group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.ID}}}
	return m.client.atGroup(ctx, m.Group, func(address string) (int16, error) {
		response, err := call[*kmsg.LeaveGroupResponse](ctx, m.client, request{address: address, body: body})
		if err != nil {
			return 0, err
		}
		return response.ErrorCode, nil
	})
}

// Members returns how many members a group has.
func (c *Client) Members(ctx context.Context, group string) (members int, err error) {
	body := &kmsg.DescribeGroupsRequest{Groups: []string{group}}
	err = c.atGroup(ctx, group, func(address string) (code int16, err error) {
		response, err := call[*kmsg.DescribeGroupsResponse](ctx, c, request{address: address, body: body})
		if err != nil {
			return 0, err
		}
		for _, described := range response.Groups {
			if described.ErrorCode != kerr.GroupIDNotFound.Code {
				members, code = len(described.Members), described.ErrorCode
			}
		}
		return code, nil
	})
	return members, err
}

func (i Identity) explain(err error) error {
	if errors.Is(err, kerr.FencedInstanceID) && i.Instance != nil {
		return Fatal(fmt.Errorf("%w group %q as %q: give each its own instance_id", errDisplaced, i.Group, *i.Instance))
	}
	return err
}

// atGroup retries a request to a group's coordinator; try returns the response's error code.
func (c *Client) atGroup(ctx context.Context, group string, try func(address string) (int16, error)) error {
	return c.atCoordinator(ctx, coordinatorKey{groupCoordinator, group}, func(address string) error {
		code, err := try(address)
		if err != nil {
			return err
		}
		return subject{group: group}.failure(code, nil)
	})
}
