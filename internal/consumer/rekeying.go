package consumer

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/rekey"
	"github.com/dedupconsumer/dedupconsumer/internal/statelog"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// How often the clocks of other members' sources are read.
const (
	reportsEveryBehind = 50 * time.Millisecond
	reportsEvery       = 500 * time.Millisecond
)

// longWait is when a waiting source says so, in case the one that it waits for is stuck.
const longWait = 5 * time.Minute

// rekeying is a session's part in re-keying: its input partitions are sources,
// which only forward their records, and its re-key partitions judge them.
type rekeying struct {
	session *session
	writer  *kafka.Writer
	pace    *rekey.Pace
	sources []*partition
	remote  []rekey.Report // every source's, as committed
	updates chan []rekey.Report
	backlog atomic.Bool
}

func newRekeying(s *session) *rekeying {
	input := s.layout.Input
	r := &rekeying{
		session: s, writer: s.outbox.Writer(*s.layout.Rekey), pace: rekey.NewPace(s.cfg.Rules),
		remote: slices.Repeat([]rekey.Report{rekey.Unheard}, input.Partitions), updates: make(chan []rekey.Report),
	}
	for _, p := range s.held {
		if p.id.Topic == input.Name {
			r.sources = append(r.sources, p)
		}
	}
	if len(r.sources) > 0 && len(r.sources) < input.Partitions {
		s.helpers.Go(r.readReports)
	}
	return r
}

// remoteReports never yields without re-keying.
func (r *rekeying) remoteReports() <-chan []rekey.Report {
	if r == nil {
		return nil
	}
	return r.updates
}

// readReports follows the other members' sources through the notes on their offsets.
func (r *rekeying) readReports() {
	s := r.session
	all := s.layout.Input.All()
	for pause := time.Duration(0); kafka.Sleep(s.ctx, pause); {
		if pause = reportsEvery; r.backlog.Load() {
			pause = reportsEveryBehind
		}
		offsets, err := s.client.RecentOffsets(s.ctx, s.cfg.Group, all)
		if err != nil {
			continue // old reports only make sources wait, and commits fail for the same cause
		}
		reports := make([]rekey.Report, len(all))
		for i, p := range all {
			reports[i] = reportIn(statelog.NoteOf(offsets[p]))
		}
		select {
		case r.updates <- reports:
		case <-s.ctx.Done():
		}
	}
}

func reportIn(note *statelog.Note) rekey.Report {
	if note == nil {
		return rekey.Unheard
	}
	return rekey.Report{Clock: note.Clock, Behind: note.Behind, Seen: note.Seen}
}

// keepPace makes the sources that are far ahead wait, and lets go on those that no longer are.
func (r *rekeying) keepPace() {
	for _, p := range r.sources {
		if p.phase != Restoring {
			r.remote[p.id.Number] = p.source.Report
		}
	}
	r.pace.Update(r.remote)
	r.backlog.Store(r.pace.Backlog())
	for _, p := range r.sources {
		switch {
		case p.phase == Running && r.pace.MustWait(p.source):
			p.phase, p.retryAt = Waiting, time.Now().Add(longWait)
			r.session.fetcher.Drop(p.id)
		case p.phase == Waiting && !r.pace.MustWait(p.source):
			r.session.follow(p)
		}
		// Following an idle source anew cuts its long poll short.
		if p.phase == Running && r.pace.Aim(p.source, time.Now()) {
			r.session.follow(p)
		}
	}
}

// fetchedTo notes that a source has forwarded all of a response.
func (r *rekeying) fetchedTo(p *partition, f *kafka.Fetched) {
	if r.pace.Fetched(p.source, f.Asked, f.To < f.Decided, f.To < f.Written) {
		p.changed = true
	}
}

// writeMarkers tells every re-key partition how far the sources in a transaction have come.
func (r *rekeying) writeMarkers(committing []*partition) {
	var promises []rekey.Promise
	for _, p := range committing {
		if p.source != nil && r.pace.HasNews(p.source) {
			promises = append(promises, rekey.Promise{Source: p.id.Number, Clock: p.source.Tell()})
		}
	}
	if len(promises) == 0 {
		return
	}
	marker := rekey.Marker(r.session.layout.Input.Partitions, promises, time.Now())
	for number := range r.writer.Partitions {
		r.writer.Write(int32(number), kafka.Uncompressed, marker)
	}
}

// forward sends a source's records on to their users' partitions. Those without
// a user go too, to get their verdict where all others do.
func (w *worker) forward(p *partition, g *kafka.Group) error {
	now := time.Now()
	gate := w.rekey.Gate(g.Codec, now)
	w.sink.Begin(g.Codec, now)
	defer w.sink.Flush()
	defer w.rekey.Flush(g.Codec)
	w.headers = w.headers[:0]
	for i := range g.Records {
		r := g.Records[i]
		user, t, timed, err := w.judge.Identify(&g.Records[i])
		if err != nil {
			return err
		}
		if timed {
			p.source.Observe(t, now.UnixNano())
		}
		to := p.id.Number % int32(w.rekey.Partitions)
		if user != nil {
			to = w.rekey.PartitionFor(user)
		}
		origin := record.Origin{Partition: p.id.Number, Offset: g.Offsets[i]}
		w.headers = rekey.Wrap(w.headers, &r, origin)
		if refusal := gate.Refusal(&r); refusal == "" {
			w.rekey.Add(to, &r)
			w.tally.Rekeyed++
		} else {
			w.sink.AddUnwritable(g.Records[i], origin, refusal)
			w.tally.Records[pipeline.Unwritable]++
		}
		p.advance(g.Offsets[i] + 1)
	}
	return nil
}

// judgeRekeyed judges a re-key partition's records, and moves its clock at each marker.
func (w *worker) judgeRekeyed(p *partition, g *kafka.Group) error {
	start := 0
	w.origins = w.origins[:0]
	for i := range g.Records {
		origin, marker, err := rekey.Unwrap(&g.Records[i])
		if err == nil && marker == nil {
			w.origins = append(w.origins, origin)
			continue
		}
		if err := w.judgeRun(p, g.Records[start:i], g.Offsets[start:i], g.Codec); err != nil {
			return err
		}
		if err == nil {
			err = p.clocks.Apply(marker)
		}
		if err != nil {
			return &kafka.UnreadableError{Partition: p.id, Offset: g.Offsets[i], Cause: err}
		}
		if slowest, known := p.clocks.Slowest(); known {
			p.state.Windows.Follow(slowest)
		}
		p.advance(g.Offsets[i] + 1)
		start, w.origins = i+1, w.origins[:0]
	}
	return w.judgeRun(p, g.Records[start:], g.Offsets[start:], g.Codec)
}
