package pipeline

import (
	"hash/maphash"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/rolling"
)

// MaxInspected is the most records that a call to Judge may take if Judged and
// StageKey are to tell about them.
const MaxInspected = rolling.GroupLen

var stageKeySeed = maphash.MakeSeed()

// Judged reports whether the stages were asked about records[i] in the last
// Judge, which they are not if it is invalid or an unjudged tombstone.
func (w *Worker) Judged(i int) bool { return w.judged[i] }

// StageKey returns a hash of the key that records[i] of the last Judge has in a
// stage. It reports false if the stage does not apply to the record.
func (w *Worker) StageKey(i, stage int) (hash uint64, applies bool) {
	return maphash.Comparable(stageKeySeed, w.inputs[stage].keys[i]), w.judged[i] && w.applies[i]&(1<<stage) != 0
}

// Lateness finds the late records among sources that are judged together, by
// keeping a clock for each.
type Lateness map[int32]*sourceClock

type sourceClock struct {
	clock rolling.Clock
	hand  rolling.Hand
}

// Observe takes in a judged record's time, and returns what Verdict.Late would
// be if its source had a Partition of its own.
func (l Lateness) Observe(p *Pipeline, source int32, t int64, wall time.Time) bool {
	s := l[source]
	if s == nil {
		s = new(sourceClock)
		l[source] = s
	}
	late := s.hand.Late(t, int64(p.config.Grace))
	if reading, closed := s.clock.Observe(t, wall.UnixNano()); closed {
		s.hand.Move(reading, p.longWay)
	}
	return late
}
