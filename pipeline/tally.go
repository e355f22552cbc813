package pipeline

import "math/bits"

// Tally counts verdicts.
type Tally struct {
	Records [Unwritable + 1]int64 // by Reason
	Stages  []StageTally
	Invalid int64 // those that AcceptInvalid lets through too
	Late    int64
}

// StageTally counts what a stage dropped, and what it would have as a shadow.
type StageTally struct{ Dropped, Shadowed int64 }

// Caught is the stage's drops or, for a shadow, its marks.
func (s StageTally) Caught() int64 { return s.Dropped + s.Shadowed }

// NewTally returns an empty tally.
func (p *Pipeline) NewTally() Tally { return Tally{Stages: make([]StageTally, len(p.stages))} }

// Count adds one verdict.
func (t *Tally) Count(v *Verdict) {
	t.Records[v.Reason]++
	if v.Stage >= 0 {
		t.Stages[v.Stage].Dropped++
	}
	for shadow := v.Shadow; shadow != 0; shadow &= shadow - 1 {
		t.Stages[bits.TrailingZeros64(shadow)].Shadowed++
	}
	if v.Invalid {
		t.Invalid++
	}
	if v.Late {
		t.Late++
	}
}

// Add adds another tally of the same pipeline.
func (t *Tally) Add(other *Tally) {
	for reason, count := range other.Records {
		t.Records[reason] += count
	}
	for i, stage := range other.Stages {
		t.Stages[i].Dropped += stage.Dropped
		t.Stages[i].Shadowed += stage.Shadowed
	}
	t.Invalid += other.Invalid
	t.Late += other.Late
}

// Total is the number of verdicts.
func (t *Tally) Total() (total int64) {
	for _, count := range t.Records {
		total += count
	}
	return total
}
