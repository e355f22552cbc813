package filter

import (
	"bytes"
	"fmt"
	"io"
	"math/bits"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// maxClocks bounds the memory that made-up partition numbers can take.
const maxClocks = 4096

// tally counts verdicts.
type tally struct {
	pipeline *pipeline.Pipeline
	rules    pipeline.Config

	records, invalid, late int64
	reasons                [pipeline.Unwritable + 1]int64
	caught                 []int64 // by stage: drops, or a shadow stage's marks
	firstInvalid           string

	clocks map[int32]*pipeline.Lateness // by source partition
}

func newTally(p *pipeline.Pipeline) tally {
	rules := p.Config()
	return tally{pipeline: p, rules: rules, caught: make([]int64, len(rules.Stages)), clocks: map[int32]*pipeline.Lateness{}}
}

func (t *tally) add(b *batch, from, to int, wall time.Time) {
	t.records += int64(to - from)
	for i := from; i < to; i++ {
		v := &b.verdicts[i]
		t.reasons[v.Reason]++
		if v.Stage >= 0 {
			t.caught[v.Stage]++
		}
		for rest := v.Shadow; rest != 0; rest &= rest - 1 {
			t.caught[bits.TrailingZeros64(rest)]++
		}
		if v.Invalid {
			if t.invalid++; t.invalid == 1 {
				t.firstInvalid = t.describe(b, i)
			}
		} else if t.isLate(b, i, wall) {
			t.late++
		}
	}
}

func (t *tally) describe(b *batch, i int) string {
	line := &b.lines[i]
	place := fmt.Sprintf("line %d", line.Number)
	if b.file != "" {
		place += fmt.Sprintf(" of %q", b.file)
	}
	return fmt.Sprintf("%s: %s", place, line.AppendDetail(nil, t.pipeline, &b.verdicts[i]))
}

// isLate says whether the consumer would have found the record late. A dump
// mixes partitions that are hours apart, and the consumer has a clock for each.
func (t *tally) isLate(b *batch, i int, wall time.Time) bool {
	v := &b.verdicts[i]
	if len(b.partitions) == 0 || !t.rules.KeepAll {
		return v.Late
	}
	if b.records[i].Value == nil && !t.rules.JudgeTombstones {
		return false
	}
	source := b.partitions[i] % maxClocks
	if t.clocks[source] == nil {
		t.clocks[source] = new(pipeline.Lateness)
	}
	return t.clocks[source].Observe(t.pipeline, v.Time, wall)
}

// WriteSummary says what became of the records that Run judged.
func (f *Filter) WriteSummary(w io.Writer) error {
	t := &f.tally
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s: %d accepted, %d duplicate, %d rate_limited, %d invalid; %d late\n", display.Plural(t.records, "record"),
		t.reasons[pipeline.Accepted], t.reasons[pipeline.Duplicate], t.reasons[pipeline.RateLimited], t.reasons[pipeline.Invalid], t.late)

	var rows [][]string
	for i, stats := range f.partition.Stats(nil) {
		stage := &t.rules.Stages[i]
		var result string
		switch {
		case stage.Kind == pipeline.CountUnique:
			result = fmt.Sprintf("%s at the end, %d at the peak", display.Plural(stats.Unique, "user"), stats.PeakUnique)
		case stage.Shadow:
			result = fmt.Sprintf("would have dropped %d (shadow)", t.caught[i])
		default:
			result = fmt.Sprintf("dropped %d", t.caught[i])
		}
		if stats.Window < stage.Window {
			result += fmt.Sprintf("; max_memory shrank the window to %s", display.Duration(stats.Window))
		}
		rows = append(rows, []string{stage.Name, display.Rule(stage), result})
	}
	display.Table(&out, rows)

	if t.invalid > 0 {
		if t.rules.AcceptInvalid {
			fmt.Fprintf(&out, "on_invalid: accept let %s through.\n", display.Plural(t.invalid, "invalid record"))
		}
		fmt.Fprintf(&out, "First invalid record: %s\n", t.firstInvalid)
	}
	if t.invalid > 0 && t.invalid == t.records {
		fmt.Fprintln(&out, "No record is valid. Check the selectors, and that each line is one JSON value (jq -c '.[]' splits an array; kcat -J needs --envelope).")
	}
	if grace := display.Duration(t.rules.Grace); t.late > 0 && t.rules.KeepAll {
		fmt.Fprintf(&out, "run would have found %s late, more than grace (%s) behind the rest. Here they were judged exactly.\n", display.Plural(t.late, "record"), grace)
		if len(t.clocks) == 0 {
			fmt.Fprintln(&out, "A dump of several partitions overstates that; for the real count, take it with kcat -J and pass --envelope.")
		}
	} else if t.late > 0 {
		fmt.Fprintf(&out, "%s came late, more than grace (%s) behind the rest, and may have got through.\n", display.Plural(t.late, "record"), grace)
	}
	_, err := out.WriteTo(w)
	return err
}
