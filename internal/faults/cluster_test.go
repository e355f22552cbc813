//go:build integration

package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

const (
	nodes       = 3
	firstPort   = 23000 // of the brokers; the proxies' follow
	lastPort    = 23999
	healingTime = 3 * time.Minute
)

// cluster is Apache Kafka, as .ci/kafka runs it.
type cluster struct {
	dir   string
	keep  bool
	admin *kadm.Client
	// damaged is held from a node's death until it is in sync again. With two
	// down there is no quorum.
	damaged sync.Mutex
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func brokerAddresses() (addresses []string) {
	for i := range nodes {
		addresses = append(addresses, loopback(firstPort+i))
	}
	return addresses
}

// newClient returns a franz-go client, which shares no logic with the product's.
func newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(brokerAddresses()...), kgo.MetadataMinAge(250*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 200 * time.Millisecond }))...)
}

func startCluster(keepIn string) (*cluster, error) {
	c := &cluster{dir: cmp.Or(keepIn, filepath.Join(workDir, "kafka")), keep: keepIn != ""}
	client, err := newClient()
	if err != nil {
		return nil, err
	}
	c.admin = kadm.NewClient(client)
	if _, err := os.Stat(filepath.Join(c.dir, "node-1")); err == nil {
		return c, nil
	}
	return c, c.script("start", "--nodes", strconv.Itoa(nodes), "--port", strconv.Itoa(firstPort),
		// Brokers before 3.6 lack this guard against late writes, so the legacy
		// protocol must be safe without it. KIP-890's is not affected.
		"--set", "transaction.partition.verification.enable=false",
		// A killed node reads its open segments again before it serves.
		"--set", "log.segment.bytes=16777216",
		"--set", "log.segment.delete.delay.ms=1000")
}

func (c *cluster) script(args ...string) error {
	_, err := testbroker.Command(".ci/kafka", append(args, "--dir", c.dir)...)
	return err
}

func (c *cluster) close() {
	c.damaged.Lock() // or a node might start after the stop
	defer c.damaged.Unlock()
	c.admin.Close()
	if c.keep {
		return
	}
	logs, _ := filepath.Glob(filepath.Join(c.dir, "node-*", "log*"))
	for _, path := range logs { // they stay with the members' after a failure
		_ = os.Rename(path, filepath.Join(workDir, filepath.Base(filepath.Dir(path))+"."+filepath.Base(path)))
	}
	if err := c.script("stop"); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

func (c *cluster) kill(node int32) error { return c.script("kill-node", fmt.Sprint(node)) }

// revive starts a node, waits until it is in sync, and gives it its partitions back.
func (c *cluster) revive(node int32) error {
	if err := c.script("start-node", fmt.Sprint(node)); err != nil {
		return err
	}
	if err := c.awaitSync(interrupted); err != nil {
		return err
	}
	_, err := c.admin.ElectLeaders(interrupted, kadm.ElectPreferredReplica, nil)
	// Killing a node while the coordinators move can make Kafka 4.4.0 serve group state
	// that is minutes old, and hold offsets unstable until it is restarted.
	sleep(interrupted, 3*time.Second)
	return err
}

func (c *cluster) awaitSync(ctx context.Context) error {
	inSync := func() bool {
		metadata, err := c.admin.Metadata(ctx)
		whole := err == nil && len(metadata.Brokers) == nodes
		metadata.Topics.EachPartition(func(p kadm.PartitionDetail) { whole = whole && len(p.ISR) == len(p.Replicas) })
		return whole
	}
	if !eventually(ctx, healingTime, 500*time.Millisecond, inSync) {
		return errors.New("the brokers did not get in sync")
	}
	return nil
}
