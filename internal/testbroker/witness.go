package testbroker

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// patience bounds each helper. Only a failing test waits this long.
const patience = 90 * time.Second

// Client returns a client that closes with the test. Unless opts say
// otherwise, it produces to each record's own Partition.
func (b *Broker) Client(t testing.TB, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	defaults := []kgo.Opt{
		kgo.SeedBrokers(b.Addrs...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return time.Duration(min(tries, 20)) * 25 * time.Millisecond }),
		kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.DisableClientMetrics(),
	}
	client, err := kgo.NewClient(slices.Concat(defaults, b.Options, opts)...)
	if err != nil {
		t.Fatalf("make a client: %v", err)
	}
	t.Cleanup(client.Close)
	return client
}

// Admin returns an admin client that closes with the test.
func (b *Broker) Admin(t testing.TB) *kadm.Client {
	t.Helper()
	return kadm.NewClient(b.Client(t))
}

// CreateTopic makes a topic with a new name, which is deleted with the test.
func (b *Broker) CreateTopic(t testing.TB, partitions int, configs map[string]string) string {
	t.Helper()
	name := b.Name(t)
	b.CreateNamedTopic(t, name, partitions, configs)
	return name
}

// CreateNamedTopic is CreateTopic for a name that the test has chosen. It
// returns once every partition's leader serves.
func (b *Broker) CreateNamedTopic(t testing.TB, name string, partitions int, configs map[string]string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	settings := map[string]*string{}
	for key, value := range configs {
		settings[key] = &value
	}
	admin := b.Admin(t)
	if _, err := admin.CreateTopic(ctx, int32(partitions), -1, settings, name); err != nil {
		t.Fatalf("create topic %s: %v", name, err)
	}
	if b.Fake == nil { // The embedded cluster takes its topics with it.
		t.Cleanup(func() {
			ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
			defer cancel()
			if _, err := admin.DeleteTopic(ctx, name); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
				t.Logf("delete topic %s: %v", name, err)
			}
		})
	}
	awaitOffsets(ctx, t, admin.ListEndOffsets, name)
}

// Produce writes each record to its own Topic and Partition, in order, and
// fills in its Offset.
func (b *Broker) Produce(t testing.TB, records ...*kgo.Record) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	client := b.Client(t)
	defer client.Close()
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		t.Fatalf("produce: %v", err)
	}
}

// ReadCommitted returns what a read_committed reader finds in the topics, each
// partition in order. It waits for the topics to exist and to hold n records,
// then reads on to their ends, so that a caller sees any records too many.
func (b *Broker) ReadCommitted(t testing.TB, n int, topics ...string) []*kgo.Record {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	admin := b.Admin(t)
	defer admin.Close()
	awaitOffsets(ctx, t, admin.ListStartOffsets, topics...)

	// Markers take up offsets, so only a reader that sees them knows that it is at the end.
	client := b.Client(t, kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer client.Close()
	type partition struct {
		topic string
		index int32
	}
	var records []*kgo.Record
	next := map[partition]int64{}
	poll := func() {
		t.Helper()
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("read %v: %v, with %d records of %d", topics, err, len(records), n)
		}
		for r := range fetches.RecordsAll() {
			next[partition{r.Topic, r.Partition}] = r.Offset + 1
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
		}
	}
	for len(records) < n {
		poll()
	}
	// The high watermark, since an open transaction holds the stable offset back
	// and may hide committed records behind it.
	starts := awaitOffsets(ctx, t, admin.ListStartOffsets, topics...)
	awaitOffsets(ctx, t, admin.ListEndOffsets, topics...).Each(func(end kadm.ListedOffset) {
		start := starts[end.Topic][end.Partition].Offset
		for max(start, next[partition{end.Topic, end.Partition}]) < end.Offset {
			poll()
		}
	})
	return records
}

// awaitOffsets asks until every partition of the topics has answered.
func awaitOffsets(ctx context.Context, t testing.TB, list func(context.Context, ...string) (kadm.ListedOffsets, error), topics ...string) kadm.ListedOffsets {
	t.Helper()
	for {
		offsets, err := list(ctx, topics...)
		if err == nil {
			err = offsets.Error()
		}
		if err == nil && !slices.ContainsFunc(topics, func(topic string) bool { return len(offsets[topic]) == 0 }) {
			return offsets
		}
		select {
		case <-ctx.Done():
			t.Fatalf("topics %v did not become ready: %v", topics, err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
