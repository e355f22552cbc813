package consumer

import (
	"slices"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// Status is the consumer's state, at most a quarter of a second old.
type Status struct {
	// Serving is false while it connects, rebalances or recovers from a failed transaction.
	Serving bool
	// Alive is when it last committed, or had nothing to commit and heard from
	// the leaders of its running partitions.
	Alive time.Time

	Tally      Tally // of committed transactions, since the start
	Aborts     int64
	Rebalances int64

	Partitions []PartitionStatus
	// Stages adds up the partitions that have been restored. Window is the
	// shortest among them.
	Stages []pipeline.StageStats
}

// PartitionStatus describes a partition that the consumer holds.
type PartitionStatus struct {
	kafka.Partition
	Phase    Phase
	Why      string  // it is Blocked or Full
	Lag      int64   // offsets not committed yet; 0 while it is Restoring
	Progress float64 // of its restore, from 0 to 1
	Bytes    int64   // of its windows
}

// Ready reports whether the consumer is serving, is not stuck and has restored its partitions.
func (s *Status) Ready() bool {
	return s.Serving && !s.Stuck() && !slices.ContainsFunc(s.Partitions, func(p PartitionStatus) bool { return p.Phase == Restoring })
}

// stuckAfter is well beyond a rebalance or a leader election, since the cure is
// a restart, and that costs a restore.
const stuckAfter = 2 * time.Minute

// Stuck reports whether the consumer has long made no progress. A paused
// partition or a long restore does not count: a restart would not mend it.
func (s *Status) Stuck() bool { return time.Since(s.Alive) > stuckAfter }

// Status may be called from any goroutine.
func (c *Consumer) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.status // publish replaces Partitions and Stages, and never changes them
	status.Tally = newTally(c.rules)
	status.Tally.add(&c.status.Tally)
	return status
}

func (c *Consumer) updateStatus(update func(*Status)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	update(&c.status)
}

func (s *session) publish() {
	partitions := make([]PartitionStatus, len(s.held))
	stages := emptyStages(s.cfg.Rules)
	alive := time.Now()
	var own []pipeline.StageStats
	for i, p := range s.held {
		partitions[i] = PartitionStatus{Partition: p.id, Phase: p.phase, Progress: float64(p.progress.Load()) / 1000, Bytes: p.bytes.Load()}
		if p.phase == Restoring {
			continue
		}
		partitions[i].Lag, partitions[i].Progress = max(p.end.Load()-p.committed, 0), 1
		if p.phase == Blocked || p.phase == Full {
			partitions[i].Why = p.why
		}
		if p.phase == Running && p.heard.Before(alive) {
			alive = p.heard
		}
		if p.state == nil || p.state.Windows == nil {
			continue
		}
		own = p.state.Windows.Stats(own[:0])
		for i, stage := range own {
			stages[i].Entries += stage.Entries
			stages[i].Bytes += stage.Bytes
			stages[i].Unique += stage.Unique
			stages[i].Window = min(stages[i].Window, stage.Window)
		}
	}
	// A session that fails at its first commit, again and again, is idle for a moment each time.
	idle := s.inFlight == nil && !slices.ContainsFunc(s.held, hasChanges) && time.Since(s.began) > s.cfg.Kafka.TransactionTimeout
	s.updateStatus(func(status *Status) {
		status.Serving, status.Partitions, status.Stages = true, partitions, stages
		if idle && alive.After(status.Alive) {
			status.Alive = alive
		}
	})
}

func emptyStages(rules pipeline.Config) []pipeline.StageStats {
	stages := make([]pipeline.StageStats, len(rules.Stages))
	for i, stage := range rules.Stages {
		stages[i].Window = stage.Window
	}
	return stages
}
