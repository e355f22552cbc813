package consumer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/rekey"
	"github.com/dedupconsumer/dedupconsumer/internal/statelog"
	"github.com/dedupconsumer/dedupconsumer/internal/topics"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

const parallelFences = 16

// restored hands a partition back from its restore.
type restored struct {
	partition *partition
	err       error
}

// takeover is what the restores of one session have in common.
type takeover struct {
	offsets      map[kafka.Partition]kafka.Offset
	checkDrained func() error
	gained       func() (from int, err error)
}

// takeAll makes this member the only writer of its partitions, and starts their restores.
func (s *session) takeAll() error {
	if len(s.held) == 0 {
		return nil
	}
	if err := s.fence(); err != nil {
		return err
	}
	var ids []kafka.Partition
	for _, p := range s.held {
		ids = append(ids, p.id)
	}
	offsets, err := s.client.StableOffsets(s.ctx, s.cfg.Group, ids)
	if err != nil {
		return fmt.Errorf("fetching the group's offsets: %w", err)
	}
	t := s.newTakeover(offsets)
	for _, p := range s.held {
		s.helpers.Go(func() { s.restored <- restored{p, s.restore(p, t)} })
	}
	return nil
}

// fence takes the transactional IDs of the partitions. A member commits under
// that of its lowest, so whichever a dead owner used, its open transaction is
// aborted now instead of at its timeout.
func (s *session) fence() error {
	fences, ctx := errgroup.WithContext(s.ctx)
	fences.SetLimit(parallelFences)
	for i, p := range s.held {
		if i > 0 && p.fenced {
			continue
		}
		fences.Go(func() error {
			producer, err := s.client.NewProducer(ctx, topics.TransactionalID(s.cfg.Group, p.id), s.cfg.Kafka.TransactionTimeout)
			if i == 0 {
				s.producer = producer
			}
			// The one that we use must be taken again even if it is not our lowest next time.
			p.fenced = err == nil && i > 0
			return err
		})
	}
	return fences.Wait()
}

func (s *session) newTakeover(offsets map[kafka.Partition]kafka.Offset) *takeover {
	return &takeover{
		offsets: offsets,
		checkDrained: sync.OnceValue(func() error {
			return rekey.CheckDrained(s.ctx, s.client, s.cfg.Group, topics.RekeyName(s.cfg.Group))
		}),
		gained: sync.OnceValues(s.firstGained),
	}
}

// firstGained returns the first input partition that was added after the group began.
func (s *session) firstGained() (int, error) {
	offsets, err := s.client.RecentOffsets(s.ctx, s.cfg.Group, s.layout.Input.All())
	first := s.layout.Input.Partitions
	for _, offset := range offsets {
		if note := statelog.NoteOf(offset); note != nil {
			first = min(first, note.Born)
		}
	}
	return first, err
}

// restore brings a partition's state up to date and finds where to go on. It
// runs on a goroutine of its own, so that it holds up no other partition.
func (s *session) restore(p *partition, t *takeover) error {
	began := time.Now()
	forwarded := s.layout.Rekey != nil && p.id.Topic == s.layout.Input.Name
	if p.state == nil {
		rules := s.rules
		if forwarded {
			rules = nil
		}
		p.state = statelog.New(p.topic.State.Topic, p.id.Number, rules)
	}
	note := statelog.NoteOf(t.offsets[p.id])
	read := false
	p.progress.Store(0)
	err := p.state.CatchUp(s.ctx, s.client, note, func(done float64) error {
		read = true
		p.progress.Store(int64(1000 * done))
		return s.fitRestore(p, done)
	})
	if err != nil {
		return err
	}

	covered, begun := p.state.Checkpoint()
	if p.next, err = s.resumeOffset(p, t); err != nil {
		return err
	}
	if covered.Forwarded && !forwarded {
		if err := t.checkDrained(); err != nil {
			return err
		}
	}
	p.born, p.clocks = covered.Born, slices.Clone(covered.Clocks)
	if !begun {
		p.born = p.topic.Partitions
	}
	if forwarded && (p.source == nil || read) {
		last := rekey.Unheard
		if covered.Forwarded {
			last = reportIn(note)
		}
		p.source = rekey.NewSource(last)
	}
	// Whatever the state does not record yet is committed at once. Otherwise a
	// restart before the first record would start at a later "latest".
	p.changed = note == nil || p.state.Outran(note) || covered.Next != p.next || covered.Forwarded != forwarded || covered.Partitions != p.topic.Partitions
	if read && !forwarded {
		s.reportRestore(p, covered, time.Since(began))
	}
	if begun && !forwarded && covered.Partitions != p.topic.Partitions {
		s.log.Warn("the topic has gained partitions, and users who moved to another start afresh",
			"partition", p.id.String(), "before", covered.Partitions, "now", p.topic.Partitions)
	}
	if begun && forwarded && !covered.Forwarded {
		s.log.Warn("re-keying was turned on, so the stages start empty", "partition", p.id.String())
	}
	return nil
}

// resumeOffset holds the group's offset against the one that the state covers.
func (s *session) resumeOffset(p *partition, t *takeover) (int64, error) {
	covered, begun := p.state.Checkpoint()
	offset, committed := t.offsets[p.id]
	var noID [16]byte
	switch {
	case !begun && committed: // a group that another program used before
		return offset.Next, nil
	case !begun:
		return s.firstOffset(p, t)
	case covered.TopicID != p.topic.ID && covered.TopicID != noID && p.topic.ID != noID:
		return 0, kafka.Fatal(fmt.Errorf("topic %q is not the one that group %q has state for: it was re-created, or the group had another input; %s",
			p.id.Topic, s.cfg.Group, statelog.WayOut))
	case !committed:
		s.log.Warn("the group's offset has expired; going on from the one that its state covers", "partition", p.id.String(), "offset", covered.Next)
		return covered.Next, nil
	case p.state.Outran(statelog.NoteOf(offset)):
		s.log.Warn("the broker gave an older offset than was committed; going on from the one that the state covers",
			"partition", p.id.String(), "given", offset.Next, "offset", covered.Next)
		return covered.Next, nil
	case offset.Next < covered.Next:
		return 0, kafka.Fatal(fmt.Errorf("the offset of %v was moved back to %d, but the windows remember the records up to %d and would drop each as its own duplicate; move it forward again, or %s",
			p.id, offset.Next, covered.Next, statelog.WayOut))
	case offset.Next > covered.Next:
		s.log.Warn("the group's offset was moved forward; the records between are skipped", "partition", p.id.String(), "from", covered.Next, "to", offset.Next)
	}
	return offset.Next, nil
}

func (s *session) firstOffset(p *partition, t *takeover) (int64, error) {
	held, err := s.client.Bounds(s.ctx, p.id, kafka.Decided)
	if err != nil || !s.cfg.StartLatest || p.id.Topic != s.layout.Input.Name {
		return held.First, err
	}
	// "latest" is for a new group. All that a partition added since holds is news.
	gained, err := t.gained()
	if int(p.id.Number) >= gained {
		return held.First, err
	}
	return held.End, err
}

func (s *session) reportRestore(p *partition, covered statelog.Checkpoint, took time.Duration) {
	var entries int64
	for _, stage := range p.state.Windows.Stats([]pipeline.StageStats{}) {
		entries += stage.Entries
	}
	s.log.Info("restored", "partition", p.id.String(), "entries", entries, "offset", covered.Next, "took", took.Round(time.Millisecond))
	if fresh := p.state.Windows.Fresh(); len(fresh) > 0 {
		s.log.Warn("new or changed stages start empty", "partition", p.id.String(), "stages", strings.Join(fresh, ","))
	}
}

// start takes a partition back from its restore.
func (s *session) start(r restored) error {
	p := r.partition
	switch {
	case errors.Is(r.err, errFull):
		s.evict(p)
	case r.err != nil:
		return fmt.Errorf("taking %v: %w", p.id, r.err)
	default:
		p.committed, p.fetched, p.why = p.next, p.next, ""
		p.measure()
		s.follow(p)
	}
	if len(s.restored) == 0 {
		s.publish()
	}
	return nil
}
