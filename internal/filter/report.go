package filter

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/maphash"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

const (
	topOffenders = 10
	// offenderBytes is about what a user's entry in the map takes, less the name.
	offenderBytes = 96
)

var (
	rateWindows = []time.Duration{time.Second, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour}
	gapWindows  = append(slices.Clone(rateWindows), 24*time.Hour, 7*24*time.Hour)
)

// report keeps every record's key and time, since peaks and gaps over windows
// other than the configured ones can be found only with the whole input in order.
type report struct {
	stages    []pipeline.Stage
	byStage   []timeline
	byUser    *timeline // only if no stage is a limit
	seed      maphash.Seed
	offenders map[string]*offender
	bytes     int64
}

type offender struct{ duplicates, limited, marked int64 }

func (o *offender) total() int64 { return o.duplicates + o.limited + o.marked }

func newReport(stages []pipeline.Stage) *report {
	r := &report{stages: stages, byStage: make([]timeline, len(stages)), seed: maphash.MakeSeed(), offenders: map[string]*offender{}}
	if !slices.ContainsFunc(stages, func(s pipeline.Stage) bool { return s.Kind == pipeline.RateLimit }) {
		r.byUser = new(timeline)
	}
	return r
}

// add takes in the verdicts of the worker's last Judge.
func (r *report) add(w *pipeline.Worker, verdicts []pipeline.Verdict) {
	for i := range verdicts {
		if !w.Judged(i) {
			continue
		}
		v, user := &verdicts[i], w.User(i)
		duplicate := v.Reason == pipeline.Duplicate
		for s := range r.stages {
			stage := &r.stages[s]
			key, applies := w.StageKey(i, s)
			// A duplicate uses no quota, and max does not bind a user who has an override.
			_, overridden := stage.Overrides[string(user)]
			if applies && (stage.Kind == pipeline.Dedup || stage.Kind == pipeline.RateLimit && !duplicate && !overridden) {
				r.bytes += r.byStage[s].add(key, v.Time)
			}
		}
		if r.byUser != nil && !duplicate {
			r.bytes += r.byUser.add(maphash.Bytes(r.seed, user), v.Time)
		}
		if v.Reason != pipeline.Accepted || v.Shadow != 0 {
			r.blame(user, v.Reason)
		}
	}
}

func (r *report) blame(user []byte, reason pipeline.Reason) {
	o := r.offenders[string(user)]
	if o == nil {
		o = new(offender)
		r.offenders[string(user)] = o
		r.bytes += offenderBytes + int64(len(user))
	}
	switch reason {
	case pipeline.Duplicate:
		o.duplicates++
	case pipeline.RateLimited:
		o.limited++
	default:
		o.marked++
	}
}

// WriteReport prints what helps to choose max and window. It needs Options.Report.
func (f *Filter) WriteReport(w io.Writer) error {
	var out bytes.Buffer
	r := f.report
	f.tally.writeDrops(&out)
	r.writeOffenders(&out)
	if r.byUser != nil {
		writePeaks(&out, r.byUser, nil)
	}
	for s := range r.stages {
		switch stage := &r.stages[s]; stage.Kind {
		case pipeline.Dedup:
			writeGaps(&out, &r.byStage[s], stage)
		case pipeline.RateLimit:
			writePeaks(&out, &r.byStage[s], stage)
		}
	}
	_, err := out.WriteTo(w)
	return err
}

func (t *tally) writeDrops(out *bytes.Buffer) {
	fmt.Fprintf(out, "Drops, of %s\n", display.Plural(t.Total(), "record"))
	rows := [][]string{{"stage", "reason", "records", "share"}}
	add := func(stage, reason string, n int64) {
		rows = append(rows, []string{stage, reason, number(n), percent(n, t.Total())})
	}
	for s, stage := range t.rules.Stages {
		reason := pipeline.Duplicate.String()
		if stage.Kind == pipeline.RateLimit {
			reason = pipeline.RateLimited.String()
		}
		if stage.Shadow {
			reason += " (shadow)"
		}
		if stage.Kind != pipeline.CountUnique {
			add(stage.Name, reason, t.Stages[s].Caught())
		}
	}
	add("-", pipeline.Invalid.String(), t.Records[pipeline.Invalid])
	display.Table(out, rows)
}

func (r *report) writeOffenders(out *bytes.Buffer) {
	if len(r.offenders) == 0 {
		return
	}
	users := slices.SortedFunc(maps.Keys(r.offenders), func(a, b string) int {
		return cmp.Or(cmp.Compare(r.offenders[b].total(), r.offenders[a].total()), strings.Compare(a, b))
	})
	fmt.Fprintf(out, "\nTop offenders, of %s with drops\n", display.Plural(int64(len(users)), "user"))
	rows := [][]string{{"user", "duplicate", "rate_limited", "shadow"}}
	for _, user := range users[:min(len(users), topOffenders)] {
		o := r.offenders[user]
		rows = append(rows, []string{selector.Quote([]byte(user)), number(o.duplicates), number(o.limited), number(o.marked)})
	}
	display.Table(out, rows)
}

// writePeaks is for a limit, or for all users if stage is nil.
func writePeaks(out *bytes.Buffer, line *timeline, stage *pipeline.Stage) {
	title, noun, windows := "Peak rates", "user", rateWindows
	if stage != nil {
		title, windows = fmt.Sprintf("Peak rates in %s (%s)", stage.Name, display.Rule(stage)), including(windows, stage.Window)
		if len(stage.By) > 0 {
			noun = "key"
		}
	}
	fmt.Fprintf(out, "\n%s: the most that each %s sent in one window, less duplicates\n", title, noun)
	rows := [][]string{{"window", "p50", "p90", "p99", "p99.9", "max"}}
	var verdict string
	for _, window := range windows {
		peaks := line.peaks(window)
		if len(peaks) == 0 {
			fmt.Fprintln(out, "  No records.")
			return
		}
		row := []string{eventtime.FormatDuration(window)}
		for _, permille := range []int{500, 900, 990, 999, 1000} {
			row = append(row, number(percentile(peaks, permille)))
		}
		rows = append(rows, row)
		if stage != nil && window == stage.Window {
			within, _ := slices.BinarySearch(peaks, int64(stage.Max)+1)
			over, all := int64(len(peaks)-within), int64(len(peaks))
			verdict = fmt.Sprintf("  %d of %s (%s) went over %d in %s.\n", over, display.Plural(all, noun), percent(over, all), stage.Max, eventtime.FormatDuration(window))
		}
	}
	display.Table(out, rows)
	out.WriteString(verdict)
}

func writeGaps(out *bytes.Buffer, line *timeline, stage *pipeline.Stage) {
	fmt.Fprintf(out, "\nGaps in %s (%s): the time from each repeat back to the copy before it\n", stage.Name, display.Rule(stage))
	gaps := line.gaps()
	if len(gaps) == 0 {
		fmt.Fprintln(out, "  No repeats.")
		return
	}
	rows := [][]string{{"gap under", "repeats", "share"}}
	for _, window := range including(gapWindows, stage.Window) {
		under, _ := slices.BinarySearch(gaps, int64(window))
		rows = append(rows, []string{eventtime.FormatDuration(window), number(int64(under)), percent(int64(under), int64(len(gaps)))})
		if under == len(gaps) && window >= stage.Window {
			break
		}
	}
	display.Table(out, rows)
	gap := func(permille int) string {
		d := time.Duration(percentile(gaps, permille))
		if d > time.Minute {
			d = d.Round(time.Second)
		}
		return eventtime.FormatDuration(d)
	}
	fmt.Fprintf(out, "  %s: p50 %s, p90 %s, p99 %s, max %s.\n", display.Plural(int64(len(gaps)), "repeat"), gap(500), gap(900), gap(990), gap(1000))
}

func including(windows []time.Duration, window time.Duration) []time.Duration {
	return slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(windows), window))))
}

// percentile returns the least value that so many thousandths of sorted do not exceed.
func percentile(sorted []int64, permille int) int64 {
	return sorted[(len(sorted)*permille+999)/1000-1]
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

func percent(part, whole int64) string {
	return fmt.Sprintf("%.2f%%", 100*float64(part)/float64(max(whole, 1)))
}
