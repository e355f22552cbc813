// Package runlog tells in the log what a consumer does with its records, for an
// operator who has no dashboard yet. Otherwise a mistyped selector would reject
// a whole topic in silence.
package runlog

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

const (
	// The first report comes soon after the first verdicts, and the rest are spaced.
	lookEvery   = time.Second
	reportEvery = time.Minute
)

// Log reports on one consumer.
type Log struct {
	cfg     *config.Config
	log     *slog.Logger
	invalid atomic.Pointer[consumer.Drop] // the latest that was sampled

	reported counts
	due      time.Time
}

// counts are running totals.
type counts struct {
	records               [pipeline.Unwritable + 1]int64
	invalid, late, marked int64
}

// New returns a log for a consumer with these settings.
func New(cfg *config.Config, log *slog.Logger) *Log { return &Log{cfg: cfg, log: log} }

// Observe takes note of a transaction. It may be called from any goroutine.
func (l *Log) Observe(commit consumer.Commit) {
	if i := slices.IndexFunc(commit.Drops, func(d consumer.Drop) bool { return d.Reason == pipeline.Invalid }); i >= 0 {
		l.invalid.Store(new(commit.Drops[i]))
	}
}

// Follow logs the verdicts until ctx ends, and then those not yet reported.
func (l *Log) Follow(ctx context.Context, status func() consumer.Status) {
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			l.look(now, status().Tally)
		case <-ctx.Done():
			l.report(status().Tally)
			return
		}
	}
}

// Announce logs what the consumer is about to do, defaults included.
func (l *Log) Announce(version string) {
	rules, names := &l.cfg.Rules, l.cfg.Topics
	stages := make([]string, len(rules.Stages))
	for i, stage := range rules.Stages {
		if stages[i] = stage.Name + ": " + display.Rule(&stage); stage.Shadow {
			stages[i] += " (shadow)"
		}
	}
	l.log.Info("starting", "version", version, "group", l.cfg.Group, "input", names.Input, "accepted", names.Accepted, "rejected", names.Rejected,
		"user", rules.User.String(), "event_time", rules.Time.String(), "rekeyed", rules.Rekeyed, "stages", strings.Join(stages, ", "))
}

func (l *Log) look(now time.Time, tally consumer.Tally) {
	if !now.Before(l.due) && l.report(tally) {
		l.due = now.Add(reportEvery)
	}
}

// report logs the verdicts since the last report, and says whether there were any.
func (l *Log) report(tally consumer.Tally) bool {
	before, total := l.reported, counts{records: tally.Records, invalid: tally.Invalid, late: tally.Late}
	if total.records == before.records {
		return false
	}
	for _, stage := range tally.Stages {
		total.marked += stage.Shadowed
	}
	l.reported = total

	var judged int64
	var figures []any
	for reason, count := range total.records {
		count -= before.records[reason]
		judged += count
		figures = append(figures, pipeline.Reason(reason).String(), count)
	}
	l.log.Info("judged", append(figures, "shadow_marks", total.marked-before.marked, "late", total.late-before.late)...)

	example := l.invalid.Swap(nil) // there is none where on_invalid accepts them
	if invalid := total.invalid - before.invalid; invalid > judged/2 {
		figures = []any{"invalid", invalid, "of", judged}
		if example != nil {
			figures = append(figures, "source", example.Source, "detail", example.Detail)
		}
		l.log.Warn("most records are invalid; dedupconsumer check tests the selectors", figures...)
	}
	return true
}
