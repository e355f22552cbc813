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
	// steadyReadings is how many readings in a row back a promise, so that a run
	// of stray times does not make the windows forget.
	steadyReadings = 4
)

// Report is what the whole group knows of a source. Times are in milliseconds.
type Report struct {
	Clock  int64 // from its own records
	Behind bool  // it has a backlog
	Seen   int64 // how far the others had come when it last had nothing to send
}

// Unheard is the report of a source that has made none.
var Unheard = Report{Clock: Unknown, Behind: true, Seen: Unknown}

// Source is the clock of one input partition.
type Source struct {
	Report
	blocks   window.Clock
	records  int64
	readings []reading // within the allowance, and one before it
	promise  int64
	told     int64 // the promise in the last marker

	// A clock that the others were seen to reach, when, and the last one adopted.
	target, adopted int64
	targetSet       time.Time
	// While the promise is the others' clock: how far the source's own may move
	// before it takes over again, and its first reading since the adoption.
	leeway, leewayFrom int64
}

type reading struct{ records, clock int64 }

// NewSource goes on from a source's last report. The windows have heard its
// clock or a later promise, which telling it again would take back.
func NewSource(last Report) *Source {
	return &Source{Report: last, promise: last.Clock, told: last.Clock, target: Unknown, adopted: Unknown}
}

// Observe takes the time of a record that is being sent, in Unix nanoseconds.
func (s *Source) Observe(t, wall int64) {
	s.records++
	clock, closed := s.blocks.Observe(t, wall)
	if !closed {
		return
	}
	s.readings = append(s.readings, reading{s.records, time.Unix(0, clock).UnixMilli()})
	s.Clock = math.MaxInt64
	for _, recent := range s.readings[max(len(s.readings)-steadyReadings, 0):] {
		s.Clock = min(s.Clock, recent.clock)
	}
	if s.leewayFrom == Unknown {
		s.leewayFrom = s.Clock
	}
	// The clock of a sparse or late source trails the one that it adopts. Swinging
	// between the two would age the windows each time, and make them forget late
	// records early. So it takes over only in a backlog, or if the others stand still.
	if !s.Behind && distance(s.Clock, s.leewayFrom) < s.leeway {
		s.promise = max(s.promise, s.Clock)
	} else {
		s.promise, s.leeway = s.Clock, 0
	}
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

// Pace holds the sources of one input together.
type Pace struct {
	lead    int64 // how far ahead a source may always run, in milliseconds
	behind  int64 // how many sources have a backlog
	slowest int64 // how far the slowest source is known to have come
	target  int64 // where a source with nothing to send may put its clock
}

// NewPace returns the pace for these rules.
func NewPace(rules pipeline.Config) *Pace {
	shortest := time.Duration(math.MaxInt64)
	for _, stage := range rules.Stages {
		shortest = min(shortest, stage.Window)
	}
	return &Pace{lead: shortest.Milliseconds() + rules.Grace.Milliseconds(), slowest: Unknown, target: Unknown}
}

// Update takes the latest report of every source.
func (p *Pace) Update(reports []Report) {
	leading, trailing := Unknown, int64(math.MaxInt64)
	p.behind, p.slowest = 0, math.MaxInt64
	for _, report := range reports {
		leading = max(leading, report.Clock)
		if report.Behind {
			p.behind++
			trailing = min(trailing, report.Clock)
		} else {
			// One that keeps up holds nobody back, whatever its records' times,
			// for as long as its owner keeps looking.
			p.slowest = min(p.slowest, max(report.Clock, report.Seen))
		}
	}
	p.slowest, p.target = min(p.slowest, trailing), min(leading, trailing)
}

// Backlog reports whether any source is behind.
func (p *Pace) Backlog() bool { return p.behind > 0 }

// MustWait reports whether s has run too far ahead of the slowest source.
func (p *Pace) MustWait(s *Source) bool {
	share := max(allowance/max(p.behind, 1), minAllowance)
	for len(s.readings) > steadyReadings && s.records-s.readings[1].records >= share {
		s.readings = s.readings[1:]
	}
	return len(s.readings) > 0 && s.records-s.readings[0].records >= share &&
		min(s.readings[0].clock, s.Clock)-p.lead > p.slowest
}

// Aim gives a source that keeps up the others' clock to adopt at its next fetch,
// unless it has one pending. It reports whether others may be waiting for that.
func (p *Pace) Aim(s *Source, now time.Time) (urgent bool) {
	if s.Behind || !s.targetSet.IsZero() || !p.apart(p.target, s.adopted) {
		return false
	}
	s.target, s.targetSet = p.target, now
	return p.Backlog() && p.target-p.lead > max(s.Clock, s.Seen)
}

// Fetched notes that s has sent all of a fetch that was made at asked. Behind
// says that more is ready, and open that more may be, in an open transaction.
// It reports whether s has anything to commit.
//
// If nothing more is there, whatever s gets later is newer than what the others
// had before the fetch, so it can promise their clock. That is no open-ended
// promise: a source that goes unread, because its owner died or the group was
// stopped, holds the windows back.
func (p *Pace) Fetched(s *Source, asked time.Time, behind, open bool) (news bool) {
	before := s.Report
	s.Behind = behind
	if !behind && !s.targetSet.IsZero() && asked.After(s.targetSet) {
		if p.apart(s.target, s.Seen) {
			s.Seen, s.adopted = s.target, Unknown // or it would not follow a target that returns to the last one adopted
		}
		// A target that stands still is adopted once. After that, the source's own records know better.
		if !open {
			if s.adopted, s.leeway = s.target, 0; s.target > s.promise {
				s.promise, s.leeway, s.leewayFrom = s.target, p.lead, Unknown
			}
		}
		s.targetSet = time.Time{}
	}
	return s.Report != before || p.HasNews(s)
}

// HasNews reports whether s's promise has moved enough to be worth a marker in every partition.
func (p *Pace) HasNews(s *Source) bool { return p.apart(s.promise, s.told) }

func (p *Pace) apart(a, b int64) bool { return distance(a, b) > p.lead/8 }

// Tell returns s's promise for a marker.
func (s *Source) Tell() int64 {
	s.told = s.promise
	return s.promise
}
