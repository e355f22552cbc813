package harness

import (
	"context"
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

const (
	// warmRecords are sent at once, and warm the JIT compiler on the record path.
	// They are few because Flink copies all its state at every checkpoint.
	warmRecords = 30_000
	// warmTime passes at the fixed rate, and warms it on the commit path.
	warmTime = 10 * time.Second
	// dueHeader holds when a timed record was due to be sent, so that a stalled producer hides nothing.
	dueHeader = "due"
)

// latency sends events at a fixed rate, and times each until a read_committed reader has it.
func (b *bench) latency(ctx context.Context, name string, w workload.Workload) (_ figures, err error) {
	untimed, timed := b.Rate*int(warmTime/time.Second), b.Rate*int(b.Hold/time.Second)
	total := warmRecords + untimed + timed
	f, err := b.newFeeder(ctx, w, total, time.Millisecond)
	if err != nil {
		return nil, err
	}
	defer b.broker.deleteTopics(ctx, f.topic)
	defer f.client.Close()
	t, err := b.begin(ctx, name, f.input, hurried)
	if err != nil {
		return nil, err
	}
	defer t.end(ctx)
	defer func() { err = t.process.explain(err) }()
	ctx, cancel := t.process.watch(ctx)
	defer cancel()
	reader, err := t.read(t.accepted, t.rejected)
	if err != nil {
		return nil, err
	}
	defer reader.client.Close()

	next, stop := iter.Pull(w.Events(total, time.Now()))
	defer stop()
	for range warmRecords {
		e, _ := next()
		f.send(ctx, e)
	}
	if err := reader.finish(ctx, t.want()); err != nil {
		return nil, err
	}

	began := time.Now()
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.pace(groupCtx, next, began, b.Rate, untimed) })
	var millis []float64
	group.Go(func() (err error) {
		for err == nil && len(millis) < timed {
			err = reader.poll(groupCtx, func(record *kgo.Record) {
				if due := header(record, dueHeader); due != nil {
					millis = append(millis, (time.Since(began)-time.Duration(binary.BigEndian.Uint64(due))).Seconds()*1000)
				}
			})
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.Sort(millis)
	return figures{
		results.LatencyRate: float64(b.Rate), results.P50Millis: millis[len(millis)/2], results.P99Millis: millis[len(millis)*99/100],
	}, reader.finish(ctx, t.want())
}

// pace sends the remaining events at a rate, and stamps all but the first untimed.
func (f *feeder) pace(ctx context.Context, next func() (*workload.Event, bool), began time.Time, rate, untimed int) error {
	for i := 0; ctx.Err() == nil; i++ {
		e, ok := next()
		if !ok {
			break
		}
		due := time.Duration(i) * time.Second / time.Duration(rate)
		time.Sleep(due - time.Since(began))
		if i < untimed {
			f.send(ctx, e)
		} else {
			f.send(ctx, e, kgo.RecordHeader{Key: dueHeader, Value: binary.BigEndian.AppendUint64(nil, uint64(due))})
		}
	}
	return f.flush(ctx)
}
