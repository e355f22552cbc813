package harness

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/copyloop"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

// input is a topic, and the verdicts that its records deserve.
type input struct {
	workload.Workload
	topic string
	want  workload.Tally
}

// feeder writes events to a new input.
type feeder struct {
	*input
	client  *kgo.Client
	model   *workload.Model
	done    func(*kgo.Record, error)
	failure atomic.Pointer[error]
}

func (b *bench) newFeeder(ctx context.Context, w workload.Workload, records int, linger time.Duration) (*feeder, error) {
	f := &feeder{input: &input{Workload: w, topic: b.newName()}, model: workload.NewModel(w.Rules, records)}
	f.done = func(_ *kgo.Record, err error) {
		if err != nil {
			f.fail(err)
		}
	}
	if err := b.broker.createTopics(ctx, w.Partitions, f.topic); err != nil {
		return nil, err
	}
	opts := []kgo.Opt{
		kgo.DefaultProduceTopic(f.topic), kgo.ProducerBatchCompression(copyloop.Codec(w.Codec)),
		kgo.ProducerBatchMaxBytes(128 << 10), kgo.ProducerLinger(linger), kgo.MaxBufferedRecords(100_000),
	}
	if w.Unkeyed {
		opts = append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	var err error
	f.client, err = b.broker.client(opts...)
	return f, err
}

func (f *feeder) fail(err error) { f.failure.CompareAndSwap(nil, &err) }

func (f *feeder) send(ctx context.Context, e *workload.Event, headers ...kgo.RecordHeader) {
	bytes := append(append(append(make([]byte, 0, len(e.User)+len(e.Value)+len(e.ID)), e.User...), e.Value...), e.ID...)
	key, rest := bytes[:len(e.User)], bytes[len(e.User):]
	record := &kgo.Record{Key: key, Value: rest[:len(e.Value)], Headers: headers}
	if f.Rules.Envelope {
		record.Timestamp = time.UnixMilli(e.Time)
		record.Headers = append(headers, kgo.RecordHeader{Key: f.Rules.ID, Value: rest[len(e.Value):]})
	}
	if f.Unkeyed {
		// A user's records stay in one partition, though not the one that re-keying
		// picks. The work is the same, and which copy survives is then certain.
		record.Key, record.Partition = nil, int32(crc32.ChecksumIEEE(key)%uint32(f.Partitions))
	}
	f.want[f.model.Judge(e)].Add(record.Key, record.Value)
	f.client.Produce(ctx, record, f.done)
}

func (f *feeder) flush(ctx context.Context) error {
	err := f.client.Flush(ctx)
	if failure := f.failure.Load(); failure != nil {
		err = errors.Join(err, *failure)
	}
	return err
}

// load fills a new topic with a backlog.
func (b *bench) load(ctx context.Context, w workload.Workload, records int) (*input, error) {
	defer debug.FreeOSMemory() // the model is large, and the broker wants the page cache
	began := time.Now()
	f, err := b.newFeeder(ctx, w, records, time.Second)
	if err != nil {
		return nil, err
	}
	defer f.client.Close()
	for e := range w.Events(records, began) {
		if ctx.Err() != nil {
			break
		}
		f.send(ctx, e)
	}
	if err := errors.Join(f.flush(ctx), ctx.Err()); err != nil {
		return nil, fmt.Errorf("loading the input: %w", err)
	}
	slog.Info("loaded", "workload", w.Name, "accepted", f.want[workload.Accepted].Count, "duplicate", f.want[workload.Duplicate].Count,
		"rate_limited", f.want[workload.RateLimited].Count, "took", time.Since(began).Round(time.Second))
	return f.input, nil
}
