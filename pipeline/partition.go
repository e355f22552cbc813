package pipeline

import (
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/dchest/siphash"

	"github.com/dedupconsumer/dedupconsumer/internal/rolling"
)

// Partition holds one ordered stream's windows and clock. It is for one
// goroutine at a time.
type Partition struct {
	pipeline *Pipeline
	// hashKey is secret and random because senders choose what is hashed.
	hashKey [2]uint64
	clock   rolling.Clock
	hand    rolling.Hand
	wall    int64 // as of the last Judge
	windows []stageWindow

	wholeSaves uint64
}

// stageWindow is one stage's state. Queue belongs to whichever one of the
// four kinds of window the stage has.
type stageWindow struct {
	*rolling.Queue
	dedup  *rolling.Dedup
	limit  *rolling.Limit
	counts *rolling.Counts
	census *rolling.Census
	logged bool // the stage has been saved or restored
}

// NewPartition returns an empty partition.
func (p *Pipeline) NewPartition() *Partition {
	var random [16]byte
	_, _ = rand.Read(random[:]) // never fails
	part := &Partition{
		pipeline: p,
		hashKey:  [2]uint64{binary.LittleEndian.Uint64(random[:]), binary.LittleEndian.Uint64(random[8:])},
		windows:  make([]stageWindow, len(p.stages)),
	}
	for i, s := range p.stages {
		w, length, grace := &part.windows[i], int64(s.Window), int64(p.config.Grace)
		switch {
		case s.Kind == CountUnique:
			w.census = rolling.NewCensus(length, grace, func() int64 { return part.wall }, p.config.Rekeyed)
			w.Queue = &w.census.Queue
		case s.Counter:
			w.counts = rolling.NewCounts(length, grace)
			w.Queue = &w.counts.Queue
		case s.Kind == Dedup:
			w.dedup = rolling.NewDedup(length, grace)
			w.Queue = &w.dedup.Queue
		default:
			w.limit = rolling.NewLimit(length, grace, s.Max)
			w.Queue = &w.limit.Queue
		}
	}
	return part
}

func (p *Partition) hash(text []byte) rolling.Key {
	return rolling.MakeKey(siphash.Hash128(p.hashKey[0], p.hashKey[1], text))
}

// ask returns how much later a record would pass, which is 0 if it passes, and
// the evidence against it.
func (w *stageWindow) ask(k rolling.Key, t int64, limit int) (wait time.Duration, evidence int64) {
	switch {
	case w.dedup != nil:
		if at, found := w.dedup.Copy(k, t); found {
			return rolling.Never, at
		}
	case w.limit != nil:
		wait = w.limit.Wait(k, t, limit)
	case w.counts != nil:
		wait = w.counts.Wait(k, t, limit)
	}
	return wait, int64(limit)
}

func (w *stageWindow) remember(k rolling.Key, t int64) {
	switch {
	case w.dedup != nil:
		w.dedup.Add(k, t)
	case w.limit != nil:
		w.limit.Add(k, t)
	case w.counts != nil:
		w.counts.Add(k, t)
	default:
		w.census.Add(k, t)
	}
}

// observe shows a judged record's time to the clock.
func (p *Partition) observe(t int64) {
	reading, closed := p.clock.Observe(t, p.wall)
	if !closed {
		return
	}
	p.hand.Move(reading, p.pipeline.longWay)
	if !p.pipeline.config.KeepAll {
		for i := range p.windows {
			p.windows[i].Tick(reading)
		}
	}
}

// Follow sets the clock of a re-keyed partition to slowest, the least clock of
// all the source partitions. Until the first call nothing is forgotten. A record
// dated after slowest - window - grace is kept however far ahead it is, unless
// it is more than grace past the wall clock.
func (p *Partition) Follow(slowest int64) {
	p.hand = rolling.Hand{Time: slowest, Set: true}
	if !p.pipeline.config.KeepAll {
		for i := range p.windows {
			p.windows[i].Follow(slowest, p.wall)
		}
	}
}

// Clock returns the time that the bulk of the records has reached, once it is known.
func (p *Partition) Clock() (time.Time, bool) {
	if !p.hand.Set {
		return time.Time{}, false
	}
	return time.Unix(0, p.hand.Time).UTC(), true
}

// Bytes returns the memory that the windows hold, less a few kilobytes for each stage.
func (p *Partition) Bytes() (total int64) {
	for i := range p.windows {
		total += p.windows[i].Bytes()
	}
	return total
}

// Shrink forgets early until Bytes is at most target. It takes the oldest
// records of whichever stage is largest.
func (p *Partition) Shrink(target int64) {
	for p.Bytes() > max(target, 0) {
		largest := &p.windows[0]
		for i := range p.windows {
			if p.windows[i].Bytes() > largest.Bytes() {
				largest = &p.windows[i]
			}
		}
		largest.Shed()
	}
}

// StageStats describes one stage's state in one partition.
type StageStats struct {
	Entries, Bytes int64
	// Window is the configured one, unless Shrink has cut into it.
	Window time.Duration
	Unique int64 // the present count of a CountUnique stage
}

// Stats appends one element for each stage.
func (p *Partition) Stats(dst []StageStats) []StageStats {
	for i := range p.windows {
		w := &p.windows[i]
		stats := StageStats{Entries: int64(w.Len()), Bytes: w.Bytes(), Window: w.Reach(p.pipeline.stages[i].Window)}
		if w.census != nil {
			stats.Unique = int64(w.census.Count())
		}
		dst = append(dst, stats)
	}
	return dst
}

// Recount returns a CountUnique stage's final and highest count, whatever the
// order of the records that it remembers. It sorts them, so it is for the end of a file.
func (p *Partition) Recount(stage int) (final, peak int) { return p.windows[stage].census.Recount() }

// Standing is where a user stands in one stage.
type Standing struct {
	Stage string
	Max   int // or Unlimited
	Used  int // in the window that ends at the time asked about
	// Newest is the latest of those records. It is zero if there is none, and for
	// a counter, which keeps no times.
	Newest time.Time
	// RetryAfter is how much later a record would pass: 0 for now, negative for never.
	RetryAfter time.Duration
	// PerKey says that the stage has By, so that a user alone has no standing but Max.
	PerKey bool
}

// Explain returns the user's standing at a time in each stage that can drop records.
func (p *Partition) Explain(user []byte, at time.Time) []Standing {
	var standings []Standing
	k, t := p.hash(user), rolling.Nanos(at)
	for i := range p.windows {
		s, w := &p.pipeline.stages[i], &p.windows[i]
		if s.Kind == CountUnique {
			continue
		}
		standing := Standing{Stage: s.Name, Max: s.limit(user), PerKey: len(s.by) > 0}
		if !standing.PerKey && standing.Max != Unlimited {
			w.fill(&standing, k, t)
		}
		standings = append(standings, standing)
	}
	return standings
}

func (w *stageWindow) fill(s *Standing, k rolling.Key, t int64) {
	var held rolling.Standing
	switch {
	case w.dedup != nil:
		held = w.dedup.Standing(k, t)
	case w.limit != nil:
		held = w.limit.Standing(k, t, s.Max)
	default:
		held = w.counts.Standing(k, t, s.Max)
	}
	if s.Used, s.RetryAfter = held.Used, held.Wait; held.Newest.Set {
		s.Newest = time.Unix(0, held.Newest.Time).UTC()
	}
}
