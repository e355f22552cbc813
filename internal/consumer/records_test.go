package consumer_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

// bothWays runs a test with the records judged in place, and re-keyed.
func bothWays(t *testing.T, test func(t *testing.T, event string)) {
	t.Parallel()
	for name, event := range map[string]string{"keyed": keyed, "rekeyed": rekeyed} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, event)
		})
	}
}

func TestRejectsAreExplainedAndRecordsUnchanged(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		j := newJob(t, testbroker.Start(t), 3, nil)
		sent := []*kgo.Record{
			event(2, "ann", 1, 0), event(2, "ann", 1, time.Second), event(2, "ann", 2, 2*time.Second), event(2, "ann", 3, 3*time.Second),
			{Partition: 1, Value: []byte(`{"u":"bob","t":1}`)},
		}
		own := []kgo.RecordHeader{{Key: "trace", Value: []byte("x")}, {Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "trace", Value: []byte("y")}}
		for i, r := range sent {
			r.Timestamp = time.Now().Add(-time.Duration(i%3) * time.Hour).Truncate(time.Millisecond)
			r.Headers = append([]kgo.RecordHeader{{Key: "dedup.reason", Value: []byte("stale")}}, own...)
		}
		j.send(sent...)
		j.runOnce(settings+`stages:
  - {name: retries, dedup: {by: [value.id], window: 1h}}
  - {name: trial, rate_limit: {max: 1, window: 10s}, shadow: true}
  - {name: flood, rate_limit: {max: 2, window: 10s}}`, "adari")

		source := func(partition, offset int) string { return fmt.Sprintf("%s/%d/%d", j.input, partition, offset) }
		added := []map[string]string{
			{},
			{"dedup.reason": "duplicate", "dedup.stage": "retries", "dedup.detail": "2024-05-01T00:00:00Z", "dedup.source": source(2, 1)},
			{"dedup.shadow": "trial"},
			{"dedup.reason": "rate_limited", "dedup.stage": "flood", "dedup.detail": "10s", "dedup.retry_after_ms": "7000", "dedup.source": source(2, 3)},
			{"dedup.reason": "invalid", "dedup.detail": "value.id", "dedup.source": source(1, 0)},
		}
		for i, got := range j.outputs() {
			want := sent[i]
			if !reflect.DeepEqual(got.Key, want.Key) || !reflect.DeepEqual(got.Value, want.Value) || !got.Timestamp.Equal(want.Timestamp) ||
				got.Partition != want.Partition || !reflect.DeepEqual(got.Headers[:len(own)], own) {
				t.Errorf("record %d came out as %+v, want %+v", i, got, want)
			}
			if len(got.Headers) != len(own)+1+len(added[i]) {
				t.Errorf("record %d has the headers %s", i, got.Headers)
			}
			for name, want := range added[i] {
				if got := header(got, name); got != want && (name != "dedup.detail" || !strings.Contains(got, want)) {
					t.Errorf("record %d: %s is %q, want %q", i, name, got, want)
				}
			}
		}
	})
}

func TestNullAndEmptyAreKeptApart(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		j := newJob(t, testbroker.Start(t), 1, nil)
		sent := []*kgo.Record{{}, {Key: []byte{}}, {Value: []byte{}}, {Key: []byte{}, Value: []byte{}}}
		j.send(sent...)
		want := "aaii" // a tombstone passes unjudged
		if settings == rekeyed {
			want = "iiii" // unless it cannot follow its user
		}
		j.runOnce(settings+dedup, want)
		for i, got := range j.outputs() {
			if !reflect.DeepEqual(got.Key, sent[i].Key) || !reflect.DeepEqual(got.Value, sent[i].Value) {
				t.Errorf("record %d: got %#v, %#v; want %#v, %#v", i, got.Key, got.Value, sent[i].Key, sent[i].Value)
			}
		}
	})
}

func TestOutputIsCompressedAsTheInputWas(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
		broker := testbroker.Start(t)
		for number, codec := range codecs {
			j := newJob(t, broker, 1, nil)
			producer := j.Client(t, kgo.ProducerBatchCompression(codec), kgo.ManualFlushing())
			for _, r := range j.number(append(stream(0, 0, 1000, time.Millisecond), stream(0, 0, 300, time.Millisecond)...)...) {
				producer.Produce(t.Context(), r, nil)
			}
			if err := producer.Flush(t.Context()); err != nil {
				t.Fatal(err)
			}
			j.runOnce(settings+dedup, strings.Repeat("a", 1000)+strings.Repeat("d", 300))
			if got := j.outputs()[0].Attrs.CompressionType(); int(got) != number {
				t.Errorf("input in codec %d came out in codec %d", number, got)
			}
		}
	})
}

// transact writes records in a transaction of their own.
func (j *job) transact(producer *kgo.Client, commit kgo.TransactionEndTry, records ...*kgo.Record) {
	j.t.Helper()
	for _, r := range records {
		r.Topic = j.input
	}
	if err := producer.BeginTransaction(); err != nil {
		j.t.Fatal(err)
	}
	if err := producer.ProduceSync(j.t.Context(), records...).FirstErr(); err != nil {
		j.t.Fatal(err)
	}
	if err := producer.EndTransaction(j.t.Context(), commit); err != nil {
		j.t.Fatal(err)
	}
}

func TestAbortedInputIsLeftOut(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Start(t), 1, nil)
	producer := j.Client(t, kgo.TransactionalID(j.Name(t)))
	j.transact(producer, kgo.TryAbort, event(0, "ann", 1, 0), event(0, "ann", 2, 0))
	j.transact(producer, kgo.TryCommit, j.number(event(0, "ann", 1, 0))...)
	j.transact(producer, kgo.TryAbort, event(0, "ann", 3, 0))
	j.send(event(0, "ann", 2, 0), event(0, "ann", 3, 0), event(0, "ann", 1, 0))
	j.transact(producer, kgo.TryAbort, event(0, "ann", 4, 0))

	in := j.start(keyed + dedup)
	j.expect("aaad")
	in.waitFor("the last marker is behind it", func(s *consumer.Status) bool { return s.Ready() && s.Partitions[0].Lag == 0 })
}

func TestCompactedInputIsReadThrough(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Start(t), 1, map[string]string{"cleanup.policy": "compact", "segment.ms": "10", "min.cleanable.dirty.ratio": "0"})
	// A broker keeps each producer's last batch even when nothing is left in it.
	for i := range 4 {
		j.transact(j.Client(t, kgo.TransactionalID(j.Name(t))), kgo.TryCommit, event(0, "ann", i, 0), event(0, "bob", i, 0))
	}
	j.transact(j.Client(t, kgo.TransactionalID(j.Name(t))), kgo.TryCommit,
		event(0, "ann", 5, 0), j.number(event(0, "cyd", 5, 0))[0], event(0, "bob", 5, 0))
	j.send(event(0, "ann", 6, 0), event(0, "bob", 6, 0))
	time.Sleep(50 * time.Millisecond) // so that the next record rolls the segment
	j.send(event(0, "dee", 7, 0))
	eventually(t, "the input is compacted", func() bool {
		if j.Fake != nil {
			j.Fake.Compact()
		} else {
			time.Sleep(time.Second)
		}
		return len(j.ReadCommitted(t, j.sent, j.input)) == j.sent
	})
	j.runOnce(keyed+dedup, "aaaa")
}

func TestOtherPartitionCountsGoByKey(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Start(t), 2, nil)
	j.CreateNamedTopic(t, j.accepted(), 7, nil)
	var records []*kgo.Record
	for i := range 40 {
		records = append(records, event(i%2, fmt.Sprint("user-", i), i, 0))
	}
	j.send(records...)
	j.runOnce(keyed+dedup, strings.Repeat("a", 40))
	java := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for _, r := range j.outputs() {
		if want := java.Partition(r, 7); int(r.Partition) != want {
			t.Errorf("key %s is in partition %d, want %d", r.Key, r.Partition, want)
		}
	}
}
