package consumer

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
	"github.com/dedupconsumer/dedupconsumer/sink"
)

const (
	// bytesPerWorker is the least work that is worth waking another core for.
	bytesPerWorker = 64 << 10
	// unreadableRetry is long, since only a batch damaged on its way reads better next time.
	unreadableRetry = 10 * time.Second
)

// work judges what is queued, each partition on one of the workers, until the
// queues are empty or the outbox is full.
func (s *session) work() {
	queued := 0
	for _, p := range s.ready {
		for _, f := range p.queue {
			queued += f.Size()
		}
	}
	var taken atomic.Int32
	share := func(w *worker) {
		for i := int(taken.Add(1)) - 1; i < len(s.ready); i = int(taken.Add(1)) - 1 {
			w.drain(s.ready[i])
		}
	}
	var others sync.WaitGroup
	for _, w := range s.workers[1:min(len(s.workers), len(s.ready), 1+queued/bytesPerWorker)] {
		others.Go(func() { share(w) })
	}
	share(s.workers[0])
	others.Wait()

	for _, p := range s.ready {
		if p.failure != nil {
			s.block(p)
		}
	}
	s.keepWithinMemory()
	s.ready = slices.DeleteFunc(s.ready, func(p *partition) bool { return len(p.queue) == 0 })
	if s.rekeying != nil {
		s.rekeying.keepPace()
	}
}

// block pauses a partition before a record that cannot be judged. Skipping it
// would lose it, and exiting would only pass it on to the next member.
func (s *session) block(p *partition) {
	why, wait := p.failure.Error(), blockedRetry
	if !errors.Is(p.failure, selector.ErrUnavailable) {
		why, wait = why+"; to skip it, stop the group and move its offset past it", unreadableRetry
	}
	s.pause(p, Blocked, why)
	p.failure, p.retryAt = nil, time.Now().Add(wait)
}

// worker is what one goroutine needs to move records from fetched bytes into the outbox.
type worker struct {
	session  *session
	decoder  kafka.Decoder
	judge    *pipeline.Worker
	sink     *sink.Kafka
	rekey    *kafka.Tray // nil without re-keying
	origins  []record.Origin
	verdicts []pipeline.Verdict
	headers  []byte

	tally Tally
	drops dropSample
	marks dropSample
}

func newWorker(s *session, accepted, rejected *kafka.Writer) *worker {
	w := &worker{
		session: s, judge: s.rules.NewWorker(), tally: newTally(s.rules),
		sink: sink.NewKafka(s.rules, s.layout.Input.Topic, accepted, rejected),
	}
	if s.rekeying != nil {
		w.rekey = s.rekeying.writer.Tray()
	}
	return w
}

func (w *worker) drain(p *partition) {
	s := w.session
	step := w.judgeInPlace
	if p.source != nil {
		step = w.forward
	} else if s.rekeying != nil {
		step = w.judgeRekeyed
	}
	defer p.measure()
	for len(p.queue) > 0 {
		f := p.queue[0]
		if p.failure = w.decoder.Decode(f, s.hasRoom, func(g *kafka.Group) error { return step(p, g) }); p.failure != nil {
			return
		}
		if p.advance(f.From); f.From < f.To {
			return
		}
		if p.source != nil {
			s.rekeying.fetchedTo(p, f)
		}
		f.Release()
		p.queue = slices.Delete(p.queue, 0, 1)
	}
}

// judgeInPlace judges records in the input partition where they lie.
func (w *worker) judgeInPlace(p *partition, g *kafka.Group) error {
	w.origins = w.origins[:0]
	for _, offset := range g.Offsets {
		w.origins = append(w.origins, record.Origin{Partition: p.id.Number, Offset: offset})
	}
	return w.judgeRun(p, g.Records, g.Offsets, g.Codec)
}

// judgeRun is the one way from a record to its verdict and its output. The
// records' origins are in w.origins.
func (w *worker) judgeRun(p *partition, records []record.Record, offsets []int64, codec kafka.Codec) error {
	if len(records) == 0 {
		return nil
	}
	now := time.Now()
	w.sink.Begin(codec, now)
	w.verdicts = slices.Grow(w.verdicts[:0], len(records))[:len(records)]
	judged, err := w.judge.Judge(p.state.Windows, records, w.sink.Screen(records), now, w.verdicts)
	for i := range judged {
		v := &w.verdicts[i]
		w.sink.Add(&records[i], w.origins[i], v)
		w.tally.Count(v)
		if v.Reason != pipeline.Accepted && w.drops.wantsNext() {
			w.drops.add(w.session.describeDrop(w.judge.User(i), w.origins[i], v, now))
		}
		if v.Shadow != 0 && w.marks.wantsNext() {
			w.marks.add(w.session.describeDrop(w.judge.User(i), w.origins[i], v, now))
		}
	}
	w.sink.Flush()
	if judged > 0 {
		p.advance(offsets[judged-1] + 1)
	}
	return err
}
