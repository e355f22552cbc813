package consumer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

// padded is an event of ann's whose value has this size, in a batch of its own.
func padded(id, size int, compressible bool) *kgo.Record {
	r := event(0, "ann", id, 0)
	r.Value = append(r.Value[:len(r.Value)-1], `,"pad":"`...)
	for random := rand.New(rand.NewPCG(1, uint64(id))); len(r.Value) < size-2; {
		if compressible {
			r.Value = append(r.Value, 'x')
		} else {
			r.Value = append(r.Value, byte('a'+random.IntN(26)))
		}
	}
	r.Value = append(r.Value, `"}`...)
	return r
}

func (j *job) sendAs(codec kgo.CompressionCodec, records ...*kgo.Record) {
	j.t.Helper()
	producer := j.Client(j.t, kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(16<<20))
	for _, r := range j.number(records...) {
		if err := producer.ProduceSync(j.t.Context(), r).FirstErr(); err != nil {
			j.t.Fatal(err)
		}
	}
}

// What a batch of one padded event takes beside its value, for values of 8 kB to 1 MB.
const batchOverhead = 61 + 3 + 3 + 4 + 3 + 1 + 12

func TestARejectThatItsHeadersMakeTooLargeGetsAStandIn(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		const limit = 20000
		j := newJob(t, testbroker.Start(t), 1, nil)
		j.CreateNamedTopic(t, j.accepted(), 1, map[string]string{"max.message.bytes": fmt.Sprint(limit)})
		j.CreateNamedTopic(t, j.rejected(), 1, map[string]string{"max.message.bytes": fmt.Sprint(limit)})
		j.sendAs(kgo.NoCompression(),
			padded(1, limit-batchOverhead, false), padded(1, limit-batchOverhead-10, false),
			padded(2, limit-batchOverhead+1, false), padded(2, 100, false), padded(2, 100, false))
		j.start(settings + dedup)

		var got []string
		for _, r := range j.ReadCommitted(t, 5, j.accepted(), j.rejected()) {
			if r.Topic == j.rejected() {
				got = append(got, fmt.Sprintf("%s %s %s %d", strings.TrimPrefix(header(r, "dedup.source"), j.input), header(r, "dedup.reason"), r.Key, len(r.Value)))
			}
		}
		// Record 2 was not remembered, so record 3 passes and only record 4 repeats it.
		if got, want := strings.Join(got, ", "), "/0/1 unwritable ann 0, /0/2 unwritable ann 0, /0/4 duplicate ann 100"; got != want {
			t.Errorf("rejected %s, want %s", got, want)
		}
	})
}

func TestAShadowMarkThatDoesNotFitDropsNothing(t *testing.T) {
	const limit = 20000
	j := newJob(t, testbroker.Start(t), 1, nil)
	j.CreateNamedTopic(t, j.accepted(), 1, map[string]string{"max.message.bytes": fmt.Sprint(limit)})
	j.sendAs(kgo.NoCompression(), padded(1, limit-batchOverhead, false), padded(1, limit-batchOverhead, false), padded(1, 100, false))
	j.start(strings.Replace(dedup, "name:", "shadow: true, name:", 1))

	var marked []bool
	for _, r := range j.ReadCommitted(t, 3, j.accepted()) {
		marked = append(marked, header(r, "dedup.shadow") != "")
	}
	if want := []bool{false, false, true}; !slices.Equal(marked, want) {
		t.Errorf("marked %v, want %v", marked, want)
	}
}

func TestCreatedTopicsTakeWhateverTheInputDoes(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		const limit = 1000000
		j := newJob(t, testbroker.Start(t), 1, map[string]string{"max.message.bytes": fmt.Sprint(limit), "retention.ms": "-1"})
		j.sendAs(kgo.NoCompression(), padded(1, limit-batchOverhead, false), padded(1, limit-batchOverhead, false))
		j.sendAs(kgo.ZstdCompression(), padded(2, 5*limit, true), padded(2, 5*limit, true), padded(3, 100, true))
		j.runOnce(settings+dedup, "adada")

		for _, described := range must(j.Admin(t).DescribeTopicConfigs(t.Context(), j.accepted(), j.rejected(), j.state())) {
			for _, setting := range described.Configs {
				if setting.Key == "retention.ms" && setting.MaybeValue() != "-1" {
					t.Errorf("%s keeps records for %s ms, and the input for ever", described.Name, setting.MaybeValue())
				}
			}
		}
	})
}

func TestWhatTheAcceptedTopicRefusesIsRejected(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Start(t), 1, map[string]string{"retention.ms": "-1"})
	tight := map[string]string{"message.timestamp.before.max.ms": "3600000"}
	j.CreateNamedTopic(t, j.rejected(), 1, tight)
	tight["cleanup.policy"] = "compact"
	j.CreateNamedTopic(t, j.accepted(), 1, tight)
	keyless, old := event(0, "ann", 1, 0), event(0, "ann", 1, 0)
	keyless.Key, old.Timestamp = nil, time.Now().Add(-2*time.Hour)
	j.send(keyless, old, event(0, "ann", 1, 0))
	j.runOnce(keyed+dedup, "uua")
	for i, phrase := range []string{"no key", "timestamp"} {
		if r := j.outputs()[i]; !strings.Contains(header(r, "dedup.detail"), phrase) || string(r.Value) != string(old.Value) {
			t.Errorf("reject %d has the value %s and the detail %q, want %q in it", i, r.Value, header(r, "dedup.detail"), phrase)
		}
	}
}

func TestALimitLoweredWhileRunningDoesNotStall(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Start(t), 1, nil)
	j.send(event(0, "ann", 1, 0))
	j.start(keyed + dedup)
	j.expect("a")
	admin := j.Admin(t)
	must(admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("5000")}}, j.accepted()))
	eventually(t, "the broker reports the limit", func() bool {
		described := must(admin.DescribeTopicConfigs(t.Context(), j.accepted()))
		return slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.MaybeValue() == "5000" })
	})
	j.sendAs(kgo.NoCompression(), padded(2, 9000, false), padded(2, 100, false), padded(1, 100, false))
	j.expect("auad")
}
