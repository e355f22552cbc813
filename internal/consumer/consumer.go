// Package consumer is a member of the consumer group: it takes partitions,
// restores their state, and moves their records through the pipeline in
// transactions.
//
//	Run         joins the group, again after each rebalance
//	generation  one assignment; starts a new session after each failed transaction
//	session     one producer epoch; the loop that fetches, judges and commits
//
// One goroutine runs all three and owns every partition. It lends partitions to
// restores and to workers, while other goroutines fetch ahead and commit behind.
package consumer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/sample"
	"github.com/dedupconsumer/dedupconsumer/internal/topics"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

const (
	// heartbeatEvery is also how soon a member learns of a rebalance.
	heartbeatEvery = 500 * time.Millisecond
	leaveTimeout   = 3 * time.Second
	firstSetback   = 10 * time.Millisecond
	lastSetback    = 5 * time.Second
)

// errLayoutChanged ends a generation whose assignment or topics are out of date.
var errLayoutChanged = errors.New("a topic has changed")

// Consumer is one instance of a group.
type Consumer struct {
	cfg      *config.Config
	rules    *pipeline.Pipeline
	log      *slog.Logger
	onCommit func(Commit)

	client     *kafka.Client
	layout     *topics.Layout
	trimmer    *trimmer
	partitions map[kafka.Partition]*partition // kept across generations for as long as they are assigned
	commitSize int64                          // how many bytes a transaction may gather
	setback    time.Duration                  // the pause after the next failure

	mu     sync.Mutex
	status Status
}

// New prepares a consumer. OnCommit, if not nil, hears of each committed
// transaction, and must not block.
func New(cfg *config.Config, log *slog.Logger, onCommit func(Commit)) (*Consumer, error) {
	rules, err := pipeline.New(cfg.Rules)
	if err != nil {
		return nil, err
	}
	c := &Consumer{
		cfg: cfg, rules: rules, log: log, onCommit: onCommit,
		partitions: map[kafka.Partition]*partition{}, commitSize: largestCommit, setback: firstSetback,
	}
	c.status = Status{Alive: time.Now(), Tally: newTally(rules), Stages: emptyStages(cfg.Rules)}
	return c, nil
}

// Run consumes until ctx ends, then commits what it has judged, leaves the group
// and returns nil. It rides out failures of brokers and the network, and returns
// only those errors that an operator has to mend.
func (c *Consumer) Run(ctx context.Context) error {
	err := c.run(ctx)
	if ctx.Err() != nil && !needsOperator(err) {
		c.log.Info("stopped")
		return nil
	}
	return err
}

func (c *Consumer) run(ctx context.Context) (err error) {
	if c.client, err = topics.Connect(ctx, c.cfg, c.log); err != nil {
		return err
	}
	defer c.client.Close()
	if err := c.checkKeys(ctx); err != nil {
		return err
	}

	c.trimmer = newTrimmer(c.client, c.log)
	trimming, stopTrimming := context.WithCancel(ctx)
	defer stopTrimming()
	go c.trimmer.run(trimming)

	timeouts := c.cfg.Kafka
	// A rebalance waits long enough for a last commit.
	member := c.client.NewMember(c.cfg.Group, c.cfg.InstanceID, timeouts.SessionTimeout, timeouts.SessionTimeout+timeouts.TransactionTimeout)
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
		defer cancel()
		if err := member.Leave(ctx); err != nil {
			c.log.Warn("could not leave the group; its partitions move when the session times out", "error", err)
		}
	}()
	for ctx.Err() == nil {
		if err := c.joinAndServe(ctx, member); needsOperator(err) && !member.Reclaims(err) {
			return err
		} else if err != nil {
			c.backOff(ctx, "joining the group again", err)
		}
	}
	return nil
}

func needsOperator(err error) bool {
	_, wrongSetting := errors.AsType[*config.Error](err)
	return wrongSetting || kafka.IsFatal(err)
}

// checkKeys makes sure that a new group may rely on the input's partitioning.
func (c *Consumer) checkKeys(ctx context.Context) error {
	if !c.cfg.SampleKeys {
		return nil
	}
	input, _, err := topics.Plan(ctx, c.client, c.cfg)
	if err != nil {
		return err
	}
	offsets, err := c.client.RecentOffsets(ctx, c.cfg.Group, input.All())
	if err != nil || len(offsets) > 0 {
		return err
	}
	return sample.CheckKeys(ctx, c.client, input)
}

// backOff reports a failure that may pass, and waits: longer each time, until a commit succeeds.
func (c *Consumer) backOff(ctx context.Context, next string, err error) {
	if ctx.Err() != nil {
		return
	}
	c.log.Warn(next, "error", err)
	kafka.Sleep(ctx, c.setback)
	c.setback = min(2*c.setback, lastSetback)
}

func (c *Consumer) joinAndServe(ctx context.Context, member *kafka.Member) error {
	if err := c.refreshLayout(ctx); err != nil {
		return err
	}
	assignment, err := member.Join(ctx, c.partitionCounts(), slices.Collect(maps.Keys(c.partitions)))
	if err != nil {
		return fmt.Errorf("joining group %q: %w", c.cfg.Group, err)
	}
	maps.DeleteFunc(c.partitions, func(id kafka.Partition, _ *partition) bool { return !slices.Contains(assignment.Partitions, id) })
	c.log.Info("assigned", "generation", member.Generation, "partitions", len(assignment.Partitions), "kept", len(c.partitions))
	c.updateStatus(func(s *Status) { s.Rebalances++ })
	return c.serveGeneration(ctx, member.Identity, assignment)
}

// serveGeneration returns nil when the generation has ended in good order.
func (c *Consumer) serveGeneration(parent context.Context, member kafka.Identity, assignment kafka.Assignment) error {
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	// Heartbeats outlast ctx, to cover the last commit.
	beating, stopBeating := context.WithCancel(context.WithoutCancel(parent))
	defer stopBeating()
	go c.heartbeat(beating, member, end)

	for {
		err := c.runSession(ctx, member, assignment)
		if needsOperator(err) {
			return c.confirm(parent, member, err)
		}
		if cause := context.Cause(ctx); cause != nil || errors.Is(err, errLayoutChanged) {
			if needsOperator(cause) {
				return cause
			}
			return nil
		}
		c.backOff(ctx, "going back to the last commit", err)
		// Taking a transactional ID always succeeds, so an expelled member that
		// tried would fence the rightful owner.
		if err := c.client.Heartbeat(ctx, member); err != nil {
			end(err)
		} else if err := c.refreshLayout(ctx); err != nil {
			return err
		}
	}
}

func (c *Consumer) heartbeat(ctx context.Context, member kafka.Identity, end context.CancelCauseFunc) {
	for kafka.Sleep(ctx, min(heartbeatEvery, c.cfg.Kafka.SessionTimeout/6)) {
		if err := c.client.Heartbeat(ctx, member); err != nil {
			end(err)
		}
	}
}

// confirm keeps a member that was expelled without noticing from stopping over
// what it saw: the new owner's progress can look just like missing state.
func (c *Consumer) confirm(ctx context.Context, member kafka.Identity, fault error) error {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.Kafka.SessionTimeout)
	defer cancel()
	err := c.client.Heartbeat(ctx, member)
	if err == nil {
		return fault
	}
	clear(c.partitions)
	if needsOperator(err) {
		return err
	}
	return fmt.Errorf("%w, after: %s", err, fault.Error())
}

// refreshLayout reads the topics and their limits anew.
func (c *Consumer) refreshLayout(ctx context.Context) error {
	layout, err := topics.Ensure(ctx, c.client, c.cfg, c.log)
	if err != nil {
		return err
	}
	if c.layout != nil && !slices.EqualFunc(c.layout.Consumed(), layout.Consumed(), func(a, b topics.Consumed) bool {
		return a.ID == b.ID && a.State.ID == b.State.ID
	}) {
		clear(c.partitions) // taking them again finds out what was lost
	}
	c.layout = layout
	return nil
}

func (c *Consumer) partitionCounts() map[string]int {
	counts := map[string]int{}
	for _, topic := range c.layout.Consumed() {
		counts[topic.Name] = topic.Partitions
	}
	return counts
}
