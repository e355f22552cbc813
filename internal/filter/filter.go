// Package filter applies the rules to files of JSON Lines.
//
// Three goroutines pass a few reusable batches round: one reads and splits
// lines, one judges them in order, and one writes. All input shares one
// partition, so it does not matter how a dump was partitioned.
package filter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
	"github.com/dedupconsumer/dedupconsumer/sink"
)

const (
	batchesInFlight = 4
	registryRetry   = time.Second
	registryRemind  = 30 * time.Second
)

// Options says how to read the input and what to tell about it.
type Options struct {
	Envelope bool      // each line is a whole record, as kcat -J prints it
	Report   bool      // collect what WriteReport needs
	Progress io.Writer // a terminal, or nil
	Logger   *slog.Logger
}

// Filter is one pass over some inputs.
type Filter struct {
	options   Options
	maxMemory int64
	shrink    bool

	pipeline  *pipeline.Pipeline
	partition *pipeline.Partition
	worker    *pipeline.Worker

	tally  tally
	report *report // nil unless asked for
}

// New checks that the configuration suits the kind of input. Any error is a *config.Error.
func New(c *config.Config, options Options) (*Filter, error) {
	rules := c.Rules
	if !options.Envelope {
		if err := checkValueOnly(rules); err != nil {
			return nil, err
		}
		// A line cannot hold a binary value, so this dump has been decoded to JSON.
		rules.ValueFormat = nil
	}
	p, err := pipeline.New(rules)
	if err != nil {
		return nil, config.Errorf("%v", err)
	}
	f := &Filter{
		options: options, maxMemory: c.MaxMemory, shrink: c.Shrink,
		pipeline: p, partition: p.NewPartition(), worker: p.NewWorker(),
		tally: newTally(p),
	}
	if options.Report {
		f.report = newReport(rules.Stages)
	}
	return f, nil
}

// checkValueOnly refuses selectors that a bare value cannot answer.
func checkValueOnly(rules pipeline.Config) error {
	refuse := func(what string, s selector.Selector, fix string) error {
		return config.Errorf("%s is `%v`, but a line holds only a record's value; %s, or pass --envelope for the output of kcat -J", what, s, fix)
	}
	switch {
	case rules.User.NeedsEnvelope() && rules.Time.NeedsEnvelope():
		return refuse("the user", rules.User, "name the fields with --user and --time (event.user and event.time), such as --user value.userId --time value.ts")
	case rules.User.NeedsEnvelope():
		return refuse("the user", rules.User, "set --user or event.user to a field such as value.userId")
	case rules.Time.NeedsEnvelope():
		return refuse("the time", rules.Time, "set --time or event.time to a field such as value.ts")
	}
	for _, stage := range rules.Stages {
		fields := slices.Clone(stage.By)
		for _, condition := range slices.Concat(stage.When, stage.Unless) {
			fields = append(fields, condition.Field)
		}
		if i := slices.IndexFunc(fields, selector.Selector.NeedsEnvelope); i >= 0 {
			return refuse(fmt.Sprintf("a selector of stage %q", stage.Name), fields[i], "use a field such as value.id")
		}
	}
	return nil
}

// Run judges the inputs in order, as one stream. When reading fails or memory
// runs out, every record judged so far has still been written.
func (f *Filter) Run(ctx context.Context, inputs []Input, to sink.LineWriters) error {
	free := make(chan *batch, batchesInFlight)
	read := make(chan *batch, batchesInFlight)
	judged := make(chan *batch, batchesInFlight)
	for range batchesInFlight {
		free <- new(batch)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)

	// Nothing waits for the reader, since a read from a silent pipe cannot be interrupted.
	r := &reader{envelope: f.options.Envelope, free: free, full: read}
	go r.readAll(ctx, inputs)

	group.Go(func() error {
		lines := sink.NewLines(f.pipeline, to)
		for b := range judged {
			if err := lines.Write(b.file, b.lines, b.verdicts); err != nil {
				return err
			}
			free <- b
		}
		return nil
	})
	progress := newProgress(f.options.Progress, inputs)
	defer progress.clear()
	err := f.judgeAll(ctx, read, judged, progress)
	close(judged)
	return cmp.Or(group.Wait(), err)
}

func (f *Filter) judgeAll(ctx context.Context, read <-chan *batch, judged chan<- *batch, progress *progress) error {
	for {
		var b *batch
		select {
		case b = <-read:
		case <-ctx.Done():
			return ctx.Err()
		}
		if errors.Is(b.err, io.EOF) {
			return nil
		} else if b.err != nil {
			return b.err
		}
		err := f.judge(ctx, b, progress)
		progress.update(b.offset, f.tally.Total())
		judged <- b
		if err = cmp.Or(err, f.fitMemory()); err != nil {
			return err
		}
	}
}

// judge fills in the batch's verdicts, waiting for the schema registry if it is down.
func (f *Filter) judge(ctx context.Context, b *batch, progress *progress) error {
	b.verdicts = slices.Grow(b.verdicts[:0], len(b.records))[:len(b.records)]
	var warned time.Time
	for done := 0; done < len(b.records); {
		wall, end := time.Now(), len(b.records)
		if f.report != nil {
			end = min(end, done+pipeline.MaxInspected)
		}
		n, err := f.worker.Judge(f.partition, b.records[done:end], nil, wall, b.verdicts[done:])
		f.tally.add(b, done, done+n, wall)
		if f.report != nil {
			f.report.add(f.worker, b.verdicts[done:done+n])
		}
		if done += n; err == nil {
			continue
		}
		if wall.Sub(warned) > registryRemind {
			warned = wall
			progress.clear()
			f.options.Logger.Warn("waiting for the schema registry", "line", b.lines[done].Number, "error", err)
		}
		select {
		case <-time.After(registryRetry):
		case <-ctx.Done():
			b.verdicts = b.verdicts[:done]
			return ctx.Err()
		}
	}
	return nil
}

func (f *Filter) fitMemory() error {
	room, fix := f.maxMemory, "raise max_memory, set on_full: shrink, or use shorter windows"
	if f.pipeline.Config().KeepAll {
		fix = "raise max_memory, or set grace (such as 2m) if the input is in time order, so that old records are forgotten"
	}
	if f.report != nil {
		room, fix = room-f.report.bytes, "raise max_memory, or run --report on a part of the input"
	}
	switch {
	case f.partition.Bytes() <= room:
	case f.shrink && room > 0:
		f.partition.Shrink(room)
	default:
		return fmt.Errorf("max_memory (%s) is full after %d records; %s", humanize.IBytes(uint64(f.maxMemory)), f.tally.Total(), fix)
	}
	return nil
}
