package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"sync"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/statelog"
)

const (
	tickEvery    = 250 * time.Millisecond
	watchEvery   = 5 * time.Second
	blockedRetry = time.Second
)

// session serves an assignment under one producer epoch. Nothing in it outlives
// a failed transaction.
type session struct {
	*Consumer
	ctx      context.Context
	helpers  sync.WaitGroup // goroutines that must end before the session does
	member   kafka.Identity
	began    time.Time
	held     []*partition // in order
	producer *kafka.Producer
	fetcher  *kafka.Fetcher

	outbox       kafka.Outbox
	stateWriters map[string]*kafka.Writer // by the name of the consumed topic
	workers      []*worker
	rekeying     *rekeying // nil without

	ready      []*partition // those with a queue
	restored   chan restored
	committed  chan *transaction
	inFlight   *transaction
	lastCommit time.Time
	commitDue  *time.Timer

	restoreFit    sync.Mutex
	warnShrinking sync.Once
}

// runSession returns when ctx ends or something fails. What it has judged by
// then is either committed or discarded, along with the state that it changed.
func (c *Consumer) runSession(ctx context.Context, member kafka.Identity, assignment kafka.Assignment) error {
	if !maps.Equal(assignment.Counts, c.partitionCounts()) {
		return errLayoutChanged
	}
	ctx, cancel := context.WithCancelCause(ctx)
	s := c.newSession(ctx, member, assignment.Partitions)
	defer func() {
		cancel(nil)
		s.close()
	}()
	s.helpers.Go(func() { s.watchLayout(cancel) })
	if err := s.takeAll(); err != nil {
		return err
	}
	err := s.loop()
	if _, failed := errors.AsType[commitError](err); failed {
		return err
	}
	return errors.Join(err, s.finish())
}

func (c *Consumer) newSession(ctx context.Context, member kafka.Identity, assigned []kafka.Partition) *session {
	s := &session{
		Consumer: c, ctx: ctx, member: member, began: time.Now(), fetcher: c.client.NewFetcher(ctx),
		stateWriters: map[string]*kafka.Writer{},
		restored:     make(chan restored, len(assigned)), committed: make(chan *transaction, 1),
		commitDue: time.NewTimer(0),
	}
	for _, topic := range c.layout.Consumed() {
		s.stateWriters[topic.Name] = s.outbox.Writer(topic.State)
	}
	for _, id := range assigned {
		if c.partitions[id] == nil {
			c.partitions[id] = &partition{id: id}
		}
		p := c.partitions[id]
		if p.topic = c.layout.Judged(); id.Topic == c.layout.Input.Name {
			p.topic = c.layout.Input
		}
		p.phase = Restoring
		s.held = append(s.held, p)
	}
	if c.layout.Rekey != nil {
		s.rekeying = newRekeying(s)
	}
	accepted, rejected := s.outbox.Writer(c.layout.Accepted), s.outbox.Writer(c.layout.Rejected)
	for range min(runtime.GOMAXPROCS(0), len(assigned)) {
		s.workers = append(s.workers, newWorker(s, accepted, rejected))
	}
	return s
}

func (s *session) close() {
	s.helpers.Wait()
	s.commitDue.Stop()
	for _, p := range s.held {
		p.dropQueue()
		if p.changed || p.committing {
			p.discard()
		}
	}
	s.updateStatus(func(status *Status) { status.Serving = false })
}

// always is a channel that never blocks.
var always = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (s *session) loop() error {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	s.publish()
	for {
		// Nothing more is fetched until the queues are empty, and nothing judged
		// while the outbox is full. That bounds the memory behind a slow output.
		var fetched <-chan []*kafka.Fetched
		var workable <-chan struct{}
		if len(s.ready) == 0 {
			fetched = s.fetcher.Results()
		} else if s.hasRoom() {
			workable = always
		}

		var err error
		select {
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		case response := <-fetched:
			err = s.receive(response)
		case <-workable:
			s.work()
		case t := <-s.committed:
			err = s.settle(t)
		case r := <-s.restored:
			err = s.start(r)
		case reports := <-s.rekeying.remoteReports():
			s.rekeying.remote = reports
			s.rekeying.keepPace()
		case <-s.commitDue.C:
		case <-ticker.C:
			s.resumePaused()
			s.publish()
		}
		if err != nil {
			return err
		}
		s.commitIfDue()
	}
}

func (s *session) hasRoom() bool { return s.outbox.Bytes() < s.commitSize }

// receive queues a response, and those of other brokers that are waiting, so
// that the workers have many partitions to share.
func (s *session) receive(response []*kafka.Fetched) error {
	for range len(s.workers) {
		select {
		case more := <-s.fetcher.Results():
			response = append(response, more...)
		default:
		}
	}
	for _, f := range response {
		p := s.partitions[f.Partition]
		if f.Err != nil {
			if err := s.fetchFailed(p, f); err != nil {
				return err
			}
		} else if p.enqueue(f) && len(p.queue) == 1 {
			s.ready = append(s.ready, p)
		}
	}
	return nil
}

func (s *session) fetchFailed(p *partition, f *kafka.Fetched) error {
	if !errors.Is(f.Err, kafka.ErrOutOfRange) {
		return fmt.Errorf("reading %v: %w", p.id, f.Err)
	}
	// A leader that has just taken over may say so wrongly.
	ctx, cancel := context.WithTimeout(s.ctx, s.cfg.Kafka.SessionTimeout)
	defer cancel()
	held, err := s.client.Bounds(ctx, p.id, kafka.Written)
	switch {
	case err != nil:
		return err
	case f.From < held.First || f.From > held.End:
		return kafka.Fatal(fmt.Errorf("the group is at offset %d of %v, which now holds only %d to %d, so records were deleted unread or the topic was replaced; %s",
			f.From, p.id, held.First, held.End, statelog.WayOut))
	case p.phase == Running:
		s.follow(p)
	}
	return nil
}

// follow has a partition fetched, from the end of its queue.
func (s *session) follow(p *partition) {
	p.phase, p.heard = Running, time.Now()
	s.fetcher.Follow(kafka.Position{Partition: p.id, TopicID: p.topic.ID, Offset: p.fetched})
}

// pause stops a partition where it is, and says why unless it just has.
func (s *session) pause(p *partition, phase Phase, why string) {
	s.fetcher.Drop(p.id)
	p.dropQueue()
	if why != p.why {
		s.log.Warn("paused", "partition", p.id.String(), "reason", why)
	}
	p.phase, p.why = phase, why
}

func (s *session) resumePaused() {
	now := time.Now()
	for _, p := range s.held {
		switch {
		case p.phase == Blocked && now.After(p.retryAt):
			s.follow(p)
		case p.phase == Full:
			s.resumeIfRoom(p)
		}
		if p.phase == Waiting && now.After(p.retryAt) {
			p.retryAt = now.Add(longWait)
			s.log.Warn("waiting for a slower input partition; see whether one is paused or has no owner", "partition", p.id.String())
		}
		if (p.phase == Full || p.phase == Waiting) && now.Sub(p.heard) > watchEvery {
			p.heard = now
			s.helpers.Go(func() { // it is not fetched, and its lag must still show
				if held, err := s.client.Bounds(s.ctx, p.id, kafka.Decided); err == nil {
					p.end.Store(held.End)
				}
			})
		}
	}
}

func (s *session) watchLayout(end context.CancelCauseFunc) {
	for kafka.Sleep(s.ctx, min(watchEvery, s.cfg.Kafka.SessionTimeout/2)) {
		changed, err := s.layout.Changed(s.ctx, s.client)
		if changed {
			end(errLayoutChanged)
		} else if needsOperator(err) {
			end(err)
		}
	}
}
