package rekey

import (
	"math"
	"time"

	"github.com/dedupconsumer/dedupconsumer/pipeline"
	"github.com/dedupconsumer/dedupconsumer/window"
)

// Unknown stands for a clock that has no reading yet. It is before every valid time.
const Unknown = math.MinInt64 / int64(time.Millisecond)

const (
	// allowance is how many records all sources together may send ahead of the
	// slowest. Without it they would go in lockstep, a round trip for each window.
	allowance    = 256 << 10
	minAllowance = 2 << 10
)

// Report is what the whole group knows of a source.
type Report struct {
	Clock  int64 // from its own records, in milliseconds
	Behind bool  // it has a backlog
}

// Unheard is the report of a source that has made none.
var Unheard = Report{Clock: Unknown, Behind: true}

// Source is the clock of one input partition.
type Source struct {
	Report
	blocks   window.Clock
	records  int64
	readings []reading // within the allowance, and one before it
	promise  int64
	told     int64 // the promise in the last marker

	// A clock that another source was seen to reach, when, and the last one adopted.
	target, adopted int64
	targetSeen      time.Time
}

type reading struct{ records, clock int64 }

// NewSource goes on from a source's last report.
func NewSource(last Report) *Source {
	return &Source{Report: last, promise: last.Clock, told: Unknown, target: Unknown, adopted: Unknown}
}

// Observe takes the time of a record that is being sent, in Unix nanoseconds.
func (s *Source) Observe(t, wall int64) {
	s.records++
	if clock, closed := s.blocks.Observe(t, wall); closed {
		s.Clock = time.Unix(0, clock).UnixMilli()
		s.promise = s.Clock
		s.readings = append(s.readings, reading{s.records, s.Clock})
	}
}

// Pace holds the sources of one input together.
type Pace struct {
	lead      int64 // how far ahead a source may always run, in milliseconds
	allowance int64 // and how many records beyond that
	slowest   int64 // the least clock of the sources that are behind
	target    int64 // where a source with nothing to send may put its clock
}

// NewPace returns the pace for an input with this many partitions.
func NewPace(rules pipeline.Config, sources int) *Pace {
	shortest := time.Duration(math.MaxInt64)
	for _, stage := range rules.Stages {
		shortest = min(shortest, stage.Window)
	}
	return &Pace{
		lead: shortest.Milliseconds() + rules.Grace.Milliseconds(), allowance: max(allowance/int64(sources), minAllowance),
		slowest: Unknown, target: Unknown,
	}
}

// Update takes the latest report of every source.
func (p *Pace) Update(reports []Report) {
	p.slowest, p.target = math.MaxInt64, Unknown
	for _, report := range reports {
		p.target = max(p.target, report.Clock)
		if report.Behind {
			p.slowest = min(p.slowest, report.Clock)
		}
	}
	p.target = min(p.target, p.slowest)
}

// Backlog reports whether any source is behind.
func (p *Pace) Backlog() bool { return p.slowest != math.MaxInt64 }

// MustWait reports whether s has run too far ahead of a source that is behind.
// One that keeps up is never waited for, whatever its records' times.
func (p *Pace) MustWait(s *Source) bool {
	for len(s.readings) > 1 && s.records-s.readings[1].records >= p.allowance {
		s.readings = s.readings[1:]
	}
	return len(s.readings) > 0 && s.records-s.readings[0].records >= p.allowance &&
		min(s.readings[0].clock, s.Clock)-p.lead > p.slowest
}

// Drained notes that a fetch sent at asked showed nothing more in s. Whatever s
// gets later is then newer than what other sources had before that, so it can
// promise their clock. It is no open-ended promise: a source that goes unread,
// because its owner died or the group was stopped, holds the windows back.
func (p *Pace) Drained(s *Source, asked, now time.Time) {
	if !asked.After(s.targetSeen) {
		return
	}
	// A target that stands still is adopted once. After that, the source's own records know better.
	if s.target != s.adopted {
		s.promise, s.adopted = max(s.promise, s.target), s.target
	}
	s.target, s.targetSeen = p.target, now
}

// HasNews reports whether s's promise has moved enough to be worth a marker in every partition.
func (p *Pace) HasNews(s *Source) bool {
	return max(s.promise-s.told, s.told-s.promise) > p.lead/8
}

// Tell returns s's promise for a marker.
func (s *Source) Tell() int64 {
	s.told = s.promise
	return s.promise
}
