package consumer_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

func full(s *consumer.Status) bool {
	return slices.ContainsFunc(s.Partitions, func(p consumer.PartitionStatus) bool { return p.Phase == consumer.Full && p.Bytes == 0 })
}

func TestAtMaxMemoryItPausesWhatItCannotHold(t *testing.T) {
	t.Parallel()
	const many = 60000
	j := newJob(t, testbroker.Start(t), 2, nil)
	j.send(stream(0, 0, many, time.Millisecond)...)
	j.send(stream(0, 0, 1, 0)...)
	in := j.start("max_memory: 1MiB\n" + keyed + dedup)
	in.waitFor("a partition is set aside", full)
	in.waitToSay("max_memory is 1.0 MiB")

	before := in.Status().Tally.Records[0]
	j.send(event(1, "bob", 1, 0))
	in.waitFor("the other partition goes on", func(s *consumer.Status) bool { return s.Tally.Records[0] == before+1 })
	in.stop()

	in = j.start("max_memory: 1MiB\n" + keyed + dedup)
	in.waitFor("the restore gives up too", full)
	in.stop()
	j.runOnce(keyed+dedup, strings.Repeat("a", many)+"da")
}

func TestShrinkForgetsTheOldestAndReportsTheRealWindow(t *testing.T) {
	t.Parallel()
	const many, settings = 60000, "max_memory: 1MiB\non_full: shrink\n" + keyed + dedup
	j := newJob(t, testbroker.Start(t), 1, nil)
	j.send(stream(0, 0, many, time.Millisecond)...)
	in := j.start(settings)
	in.waitFor("the window is under a minute", func(s *consumer.Status) bool {
		return s.Tally.Records[0] == many && s.Stages[0].Window < time.Minute && s.Stages[0].Bytes <= 1<<20
	})
	in.stop()
	j.send(append(stream(0, 0, 1, time.Millisecond), stream(0, many-1, 1, time.Millisecond)...)...)
	j.runOnce(settings, strings.Repeat("a", many)+"ad")
}

func TestASlowOutputStopsTheFetching(t *testing.T) {
	t.Parallel()
	const records, size = 200, 500 << 10
	j := newJob(t, testbroker.Embedded(t), 1, nil)
	in := j.start(keyed + dedup)
	in.waitToHold(1)
	j.Produce(t, &kgo.Record{Topic: j.input})
	in.waitFor("it is running", func(s *consumer.Status) bool { return s.Tally.Records[0] == 1 })

	stall := j.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: j.accepted(), Err: kerr.NotEnoughReplicas, Count: -1})
	var furthest atomic.Int64
	j.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: j.input, Observe: true, Count: -1, When: func(r kmsg.Request) bool {
		furthest.Store(max(furthest.Load(), r.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset))
		return false
	}})
	batch := make([]*kgo.Record, records)
	for i := range batch {
		batch[i] = padded(i, size, true)
	}
	j.sendAs(kgo.NoCompression(), batch...)
	time.Sleep(500 * time.Millisecond)
	if fetched := furthest.Load() * size; fetched == 0 || fetched > 48<<20 {
		t.Errorf("it fetched %d MiB of %d while it could write none", fetched>>20, records*size>>20)
	}
	stall.Remove()
	in.waitFor("it catches up", func(s *consumer.Status) bool { return s.Tally.Records[0] == 1+records })
}
