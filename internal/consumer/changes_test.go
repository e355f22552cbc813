package consumer_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

func TestAStageKeepsItsStateUnlessItsKeyChanges(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Start(t), 1, nil)
	const before = keyed + `stages:
  - {name: d, dedup: {by: [value.id], window: 1m}}
  - {name: r, rate_limit: {max: 2, window: 1h}}`
	j.send(event(0, "ann", 1, 0), event(0, "ann", 2, 0), event(0, "ann", 3, 0))
	j.runOnce(before, "aar")

	j.send(event(0, "ann", 1, 5*time.Minute), event(0, "ann", 3, 0), event(0, "ann", 4, 0))
	in := j.runOnce(keyed+`stages:
  - {name: r, rate_limit: {max: 1, window: 2h, overrides: {ann: 3}}, unless: {value.id: [9]}}
  - {name: d, dedup: {by: [value.id], window: 10m}}`, "aar"+"dar")
	if strings.Contains(in.logged(), "start empty") {
		t.Error("it says that a stage starts empty")
	}

	j.send(event(0, "ann", 1, 0), event(0, "ann", 5, 0))
	in = j.runOnce(keyed+`stages:
  - {name: d, dedup: {by: [value.id, key], window: 1m}}
  - {name: r, rate_limit: {max: 4, window: 1h}}`, "aar"+"dar"+"ar")
	if !strings.Contains(in.logged(), `start empty" partition=`+j.input+"/0 stages=d\n") {
		t.Error("it does not say that stage d alone starts empty")
	}

	// As in a rolling deploy, the partition goes back to an instance with the first settings.
	j.send(event(0, "ann", 6, 0))
	j.runOnce(before, "aar"+"dar"+"ar"+"r")
}

func TestTheInputGainsPartitions(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		j := newJob(t, testbroker.Start(t), 1, nil)
		j.kafka = "session_timeout: 6s"
		j.send(event(0, "ann", 1, 0))
		in := j.start(settings + dedup)
		j.expect("a")
		must(j.Admin(t).UpdatePartitions(t.Context(), 3, j.input))
		j.send(event(0, "ann", 1, 0), event(2, "ann", 1, 0))
		if settings == rekeyed {
			j.expect("add")
			return
		}
		j.expect("ada")
		in.waitToSay("start afresh")
	})
}

func TestExpiredOffsetsResumeFromTheState(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		j := newJob(t, testbroker.Start(t), 1, nil)
		j.send(event(0, "ann", 1, 0), event(0, "ann", 2, 0))
		j.runOnce(settings+dedup, "aa")
		eventually(t, "the group is deleted", func() bool {
			_, err := j.Admin(t).DeleteGroup(t.Context(), j.group)
			return err == nil
		})
		j.send(event(0, "ann", 1, 0), event(0, "ann", 3, 0))
		j.runOnce("start: latest\n"+settings+dedup, "aada")
	})
}

// A coordinator that has lost commits gives an old offset, with its old note.
func TestLostOffsetCommitsResumeFromTheState(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		j := newJob(t, testbroker.Start(t), 1, nil)
		j.send(event(0, "ann", 1, 0))
		j.runOnce(settings+dedup, "a")
		old := must(j.Admin(t).FetchOffsets(t.Context(), j.group)).Offsets()
		j.send(event(0, "ann", 2, 0))
		j.runOnce(settings+dedup, "aa")
		if err := j.Admin(t).CommitAllOffsets(t.Context(), j.group, old); err != nil {
			t.Fatal(err)
		}
		j.send(event(0, "ann", 2, 0), event(0, "ann", 3, 0))
		j.start(settings + dedup).waitToSay("older offset")
		j.expect("aada")
	})
}

func (j *job) moveOffset(to int64) {
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: j.input, At: to, LeaderEpoch: -1})
	if err := j.Admin(j.t).CommitAllOffsets(j.t.Context(), j.group, offsets); err != nil {
		j.t.Fatal(err)
	}
}

func (j *job) deleteBefore(topic string, offset int64) {
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, At: offset})
	if err := must(j.Admin(j.t).DeleteRecords(j.t.Context(), offsets)).Error(); err != nil {
		j.t.Fatal(err)
	}
}

func (j *job) deleteTopic(name string) {
	admin := j.Admin(j.t)
	must(admin.DeleteTopic(j.t.Context(), name))
	eventually(j.t, "the topic is gone", func() bool { return !must(j.Admin(j.t).ListTopics(j.t.Context())).Has(name) })
}

func TestWhatWouldGiveWrongVerdictsStopsIt(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change func(j *job)
		phrase string
	}{
		"offsets moved back": {func(j *job) { j.moveOffset(1) }, "moved back to 1"},
		"offsets too far on": {func(j *job) { j.moveOffset(99) }, "holds only 0 to 2"},
		"input deleted unread": {func(j *job) {
			j.send(event(0, "ann", 3, 0), event(0, "ann", 4, 0))
			j.deleteBefore(j.input, 3)
		}, "deleted unread"},
		"input re-created": {func(j *job) {
			j.deleteTopic(j.input)
			j.CreateNamedTopic(j.t, j.input, 1, nil)
			j.send(stream(0, 0, 5, time.Second)...)
		}, "re-created"},
		"state deleted":   {func(j *job) { j.deleteTopic(j.state()) }, "state is missing"},
		"state cut short": {func(j *job) { j.deleteBefore(j.state(), 1) }, "state is missing"},
		"state damaged":   {func(j *job) { j.Produce(j.t, &kgo.Record{Topic: j.state(), Value: []byte("junk")}) }, "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, testbroker.Start(t), 1, nil)
			j.send(event(0, "ann", 1, 0), event(0, "ann", 2, 0))
			j.runOnce(keyed+dedup, "aa")
			test.change(j)
			j.start(keyed+dedup).expectFailure(test.phrase, "dedupconsumer reset")
			if out := j.ReadCommitted(t, 2, j.accepted(), j.rejected()); len(out) != 2 {
				t.Errorf("it wrote %d more records before it stopped", len(out)-2)
			}
		})
	}
}

func TestAnInputRecreatedWhileRunningStopsIt(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Embedded(t), 1, nil)
	j.kafka = "session_timeout: 4s"
	j.send(event(0, "ann", 1, 0))
	in := j.start(keyed + dedup)
	j.expect("a")
	j.deleteTopic(j.input)
	j.CreateNamedTopic(t, j.input, 1, nil)
	j.Produce(t, &kgo.Record{Topic: j.input}, &kgo.Record{Topic: j.input})
	in.expectFailure(j.input)
	j.expect("a")
}

func TestRekeyingIsTurnedOffOnlyOnceDrained(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Embedded(t), 1, nil)
	j.send(event(0, "ann", 1, 0))
	j.runOnce(rekeyed+dedup, "a")

	stalled := j.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: j.group + ".rekey", Err: kerr.NotLeaderForPartition, Count: -1})
	j.send(event(0, "ann", 1, 0))
	in := j.start(rekeyed + dedup)
	in.waitFor("the record is re-keyed", func(s *consumer.Status) bool { return s.Tally.Rekeyed == 1 })
	in.stop()
	stalled.Remove()
	j.start(keyed+dedup).expectFailure("records still wait", "partitioned_by_user: false")

	j.runOnce(rekeyed+dedup, "ad")
	j.send(event(0, "ann", 2, 0))
	j.runOnce(keyed+dedup, "ada")
}

func TestStateIsTrimmedAndOutlivesRetention(t *testing.T) {
	t.Parallel()
	const settings = keyed + "grace: 10s\nstages: [{name: d, dedup: {by: [value.id], window: 1m}}]"
	j := newJob(t, testbroker.Start(t), 1, map[string]string{"retention.ms": "604800000"})
	in := j.start(settings)
	// A backfill of 25 windows, from far further back than the retention.
	const rounds, each = 15, 2000
	for round := range rounds {
		j.send(stream(0, round*each, each, 50*time.Millisecond)...)
		in.waitFor("they are committed", func(s *consumer.Status) bool { return s.Tally.Records[0] == int64(j.sent) })
	}
	if entries := in.Status().Stages[0].Entries; entries > 5000 {
		t.Errorf("it holds %d entries for a window of 1,200", entries)
	}
	eventually(t, "the state log is trimmed", func() bool {
		return must(j.Admin(t).ListStartOffsets(t.Context(), j.state()))[j.state()][0].Offset > rounds/2
	})
	in.stop()

	for _, entry := range j.ReadCommitted(t, 1, j.state()) {
		if time.Since(entry.Timestamp) > time.Hour {
			t.Fatalf("a state entry is dated %v, by the events", entry.Timestamp)
		}
	}
	if j.Fake != nil {
		j.Fake.ApplyRetention()
	}
	j.send(stream(0, rounds*each-1200, 1201, 50*time.Millisecond)...)
	j.runOnce(settings, strings.Repeat("a", rounds*each)+strings.Repeat("d", 1200)+"a")
}
