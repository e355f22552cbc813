package consumer

import (
	"context"
	"slices"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/statelog"
)

const (
	// A transaction gathers at most largestCommit bytes while the one before it is
	// on its way. Behind a slow output it gathers less, to commit within its timeout.
	largestCommit  = 16 << 20
	smallestCommit = 256 << 10
	// behindInterval replaces the commit interval during a backlog, when large
	// transactions matter more than latency.
	behindInterval = 100 * time.Millisecond
)

// commitError is a transaction that was aborted, or whose outcome is unknown.
type commitError struct{ error }

func (e commitError) Unwrap() error { return e.error }

// transaction is a commit on its way.
type transaction struct {
	partitions []*partition
	offsets    map[kafka.Partition]kafka.Offset
	bytes      int64
	tally      Tally
	drops      []Drop
	marks      []Drop

	written map[kafka.Partition]kafka.Span
	took    time.Duration
	err     error
}

// hasChanges leaves restoring partitions alone, since another goroutine has them.
func hasChanges(p *partition) bool { return p.phase != Restoring && p.changed }

func (s *session) commitIfDue() {
	if s.inFlight != nil || !slices.ContainsFunc(s.held, hasChanges) {
		return
	}
	interval := s.cfg.Kafka.CommitInterval
	if slices.ContainsFunc(s.held, func(p *partition) bool { return p.phase == Running && p.lagging }) {
		interval = max(interval, behindInterval)
	}
	if wait := interval - time.Since(s.lastCommit); wait > 0 && s.hasRoom() {
		s.commitDue.Reset(wait)
		return
	}
	s.commit()
}

// commit cuts a transaction from all that has been judged, and sends it off.
func (s *session) commit() {
	t := &transaction{offsets: map[kafka.Partition]kafka.Offset{}, tally: newTally(s.rules)}
	for _, p := range s.held {
		if !hasChanges(p) {
			continue
		}
		covers := statelog.Checkpoint{
			Next: p.next, TopicID: p.topic.ID, Partitions: p.topic.Partitions, Born: p.born,
			Forwarded: p.source != nil, Clocks: slices.Clone(p.clocks),
		}
		note := p.state.Append(s.stateWriters[p.id.Topic], covers, s.hasRoom() && s.commitSize == largestCommit)
		if p.source != nil {
			note.Clock, note.Behind, note.Seen = p.source.Clock, p.source.Behind, p.source.Seen
		}
		t.offsets[p.id] = kafka.Offset{Next: p.next, Note: note.String()}
		t.partitions = append(t.partitions, p)
		p.changed, p.committing = false, true
	}
	if s.rekeying != nil {
		s.rekeying.writeMarkers(t.partitions)
	}
	for _, w := range s.workers {
		t.tally.add(&w.tally)
		w.tally = newTally(s.rules)
		t.drops = append(t.drops, w.drops.take()...)
		t.marks = append(t.marks, w.marks.take()...)
	}

	t.bytes = s.outbox.Bytes()
	contents := kafka.Transaction{Batches: s.outbox.Cut(), Offsets: t.offsets, Member: s.member}
	s.inFlight, s.lastCommit = t, time.Now()
	go func() {
		began := time.Now()
		// A rebalance or a signal waits for it: giving up would cost a restore.
		t.written, t.err = s.producer.Commit(context.WithoutCancel(s.ctx), contents)
		t.took = time.Since(began)
		s.committed <- t
	}()
}

// settle takes a transaction's outcome.
func (s *session) settle(t *transaction) error {
	s.inFlight = nil
	s.commitSize = nextCommitSize(s.commitSize, t, s.cfg.Kafka.TransactionTimeout)
	if t.err != nil {
		s.updateStatus(func(status *Status) { status.Aborts++ })
		return commitError{t.err}
	}

	s.setback = firstSetback
	for _, p := range t.partitions {
		p.committing, p.committed = false, t.offsets[p.id].Next
		log := p.state.Partition()
		s.trimmer.allow(log, p.state.Committed(t.written[log]))
		if p.id.Topic != s.layout.Input.Name {
			s.trimmer.allow(p.id, p.committed)
		}
	}
	s.updateStatus(func(status *Status) {
		status.Alive = time.Now()
		status.Tally.add(&t.tally)
	})
	if s.onCommit != nil {
		s.onCommit(Commit{Took: t.took, Drops: t.drops, Marks: t.marks})
	}
	return nil
}

// nextCommitSize adapts the limit on a transaction's bytes to how the last one went.
func nextCommitSize(limit int64, t *transaction, timeout time.Duration) int64 {
	switch slow := t.took > timeout/4; {
	case slow && t.err != nil:
		// It may have been far below the limit, and each further try costs a timeout and a restore.
		limit = min(limit, t.bytes) / 4
	case slow:
		limit /= 2
	case t.took < timeout/8:
		limit *= 2
	}
	return min(max(limit, smallestCommit), largestCommit)
}

// finish commits what is left, so that the state can be kept or handed on.
func (s *session) finish() error {
	for s.inFlight != nil || slices.ContainsFunc(s.held, hasChanges) {
		if s.inFlight == nil {
			s.commit()
		}
		if err := s.settle(<-s.committed); err != nil {
			s.log.Warn("the last transaction failed; its records will be judged again", "error", err)
			return err
		}
	}
	return nil
}
