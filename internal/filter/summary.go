package filter

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// maxClocks bounds the memory that made-up partition numbers can take.
const maxClocks = 4096

// tally counts verdicts.
type tally struct {
	pipeline *pipeline.Pipeline
	rules    pipeline.Config

	pipeline.Tally
	firstInvalid string

	clocks pipeline.Lateness
}

func newTally(p *pipeline.Pipeline) tally {
	return tally{pipeline: p, rules: p.Config(), Tally: p.NewTally(), clocks: pipeline.Lateness{}}
}

func (t *tally) add(b *batch, from, to int, wall time.Time) {
	for i := from; i < to; i++ {
		v := &b.verdicts[i]
		v.Late = !v.Invalid && t.isLate(b, i, wall)
		if t.Count(v); v.Invalid && t.Invalid == 1 {
			t.firstInvalid = t.describe(b, i)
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
	return t.clocks.Observe(t.pipeline, b.partitions[i]%maxClocks, v.Time, wall)
}

// WriteSummary says what became of the records that Run judged.
func (f *Filter) WriteSummary(w io.Writer) error {
	t := &f.tally
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s: %d accepted, %d duplicate, %d rate_limited, %d invalid; %d late\n", display.Plural(t.Total(), "record"),
		t.Records[pipeline.Accepted], t.Records[pipeline.Duplicate], t.Records[pipeline.RateLimited], t.Records[pipeline.Invalid], t.Late)

	var rows [][]string
	for i, stats := range f.partition.Stats(nil) {
		stage := &t.rules.Stages[i]
		var result string
		switch {
		case stage.Kind == pipeline.CountUnique:
			final, peak := f.partition.Recount(i)
			result = fmt.Sprintf("%s at the end, %d at the peak", display.Plural(final, "user"), peak)
		case stage.Shadow:
			result = fmt.Sprintf("would have dropped %d (shadow)", t.Stages[i].Caught())
		default:
			result = fmt.Sprintf("dropped %d", t.Stages[i].Caught())
		}
		if stats.Window < stage.Window {
			result += fmt.Sprintf("; max_memory shrank the window to %s", eventtime.FormatDuration(stats.Window))
		}
		rows = append(rows, []string{stage.Name, display.Rule(stage), result})
	}
	display.Table(&out, rows)

	if t.Invalid > 0 {
		if t.rules.AcceptInvalid {
			fmt.Fprintf(&out, "on_invalid: accept let %s through.\n", display.Plural(t.Invalid, "invalid record"))
		}
		fmt.Fprintf(&out, "First invalid record: %s\n", t.firstInvalid)
	}
	if t.Invalid > 0 && t.Invalid == t.Total() {
		fmt.Fprintln(&out, "No record is valid. Check the selectors, and that each line is one JSON value (jq -c '.[]' splits an array; kcat -J needs --envelope).")
	}
	if grace := eventtime.FormatDuration(t.rules.Grace); t.Late > 0 && t.rules.KeepAll {
		fmt.Fprintf(&out, "run would have found %s late, more than grace (%s) behind the rest. Here they were judged exactly.\n", display.Plural(t.Late, "record"), grace)
		if len(t.clocks) == 0 {
			fmt.Fprintln(&out, "A dump of several partitions overstates that; for the real count, take it with kcat -J and pass --envelope.")
		}
	} else if t.Late > 0 {
		fmt.Fprintf(&out, "%s came late, more than grace (%s) behind the rest, and may have got through.\n", display.Plural(t.Late, "record"), grace)
	}
	_, err := out.WriteTo(w)
	return err
}
