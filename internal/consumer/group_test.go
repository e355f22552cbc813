package consumer_test

import (
	"fmt"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

func TestEveryKindOfStageSurvivesARestartAndAMove(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		settings += `stages:
  - {name: d, dedup: {by: [value.id], window: 10s, refresh: true}, when: {value.u: [refresh]}}
  - {name: o, rate_limit: {max: 1, window: 1h, overrides: {override: 2}}, when: {value.u: [override]}}
  - {name: b, rate_limit: {max: 1, window: 1h, by: [value.id]}, when: {value.u: [by]}}
  - {name: c, rate_limit: {max: 2, window: 1h, algorithm: counter}, when: {value.u: [counter]}}
  - {name: s, rate_limit: {max: 2, window: 1h}, shadow: true, when: {value.u: [shadow]}}
  - {name: u, count_unique: {window: 1h}}`
		j := newJob(t, testbroker.Start(t), 2, nil)
		round := func(n int) {
			at := time.Duration(n) * 8 * time.Second
			j.send(event(0, "refresh", 1, at), event(1, "override", n, at), event(0, "by", n%2, at), event(1, "counter", n, at), event(0, "shadow", n, at))
		}
		round(0)
		j.runOnce(settings, "aaaaa")
		round(1)
		first := j.start(settings)
		j.expect("aaaaa" + "daaaa")
		second := j.start(settings)
		second.waitFor("it has a share", func(s *consumer.Status) bool { return s.Ready() && len(s.Partitions) > 0 })
		first.stop()
		round(2)
		j.expect("aaaaa" + "daaaa" + "drrra")
		if shadow := header(j.outputs()[14], "dedup.shadow"); shadow != "s" {
			t.Errorf("dedup.shadow is %q, want s", shadow)
		}
		second.waitFor("it counts five users", func(s *consumer.Status) bool { return s.Stages[5].Unique == 5 })
	})
}

func TestAPartitionMovedAwayAndBackCatchesItsDuplicates(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Start(t), 2, nil)
	both := func(id int) { j.send(event(0, "ann", id, 0), event(1, "bob", id, 0)) }
	a := j.start(keyed + dedup)
	both(1)
	j.expect("aa")

	b := j.start(keyed + dedup)
	a.waitToHold(1)
	b.waitToHold(1)
	both(1)
	both(2)
	j.expect("aa" + "ddaa")
	if judged := b.Status().Tally.Records; judged[0] > 1 {
		t.Errorf("b, with one partition, counts %v", judged)
	}

	b.stop()
	a.waitToHold(2)
	both(1)
	both(2)
	both(3)
	j.expect("aa" + "ddaa" + "ddddaa")
	if restores := strings.Count(a.logged(), "msg=restored"); restores != 1 {
		t.Errorf("a restored %d times, want only the partition that came back", restores)
	}
}

func TestARestartWithAnInstanceIDCausesNoRebalance(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Start(t), 2, nil)
	a := j.start("instance_id: pod-0\n" + keyed + dedup)
	a.waitToHold(2)
	b := j.start("instance_id: pod-1\n" + keyed + dedup)
	a.waitToHold(1)
	b.waitToHold(1)
	j.send(event(0, "ann", 1, 0), event(1, "bob", 1, 0))
	j.expect("aa")

	restart := func(in, other *instance, name, want string) *instance {
		rebalances := other.Status().Rebalances
		in.stop()
		j.send(event(0, "ann", 1, 0), event(1, "bob", 1, 0))
		in = j.start("instance_id: " + name + "\n" + keyed + dedup)
		j.expect(want)
		time.Sleep(time.Second) // two heartbeats, which would tell of a rebalance
		if now := other.Status().Rebalances; now != rebalances {
			t.Errorf("restarting %s made the other member rebalance %d times", name, now-rebalances)
		}
		return in
	}
	b = restart(b, a, "pod-1", "aadd")
	// Unlike Kafka, kfake rebalances unless a member joins just as it last did,
	// and the leader last joined holding partitions.
	if j.Fake == nil {
		a = restart(a, b, "pod-0", "aadddd")
	}

	j.start("instance_id: pod-0\n" + keyed + dedup)
	a.expectFailure("pod-0", "instance_id")
}

func TestALongRestoreHoldsUpNothing(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Embedded(t), 2, nil)
	j.kafka = "session_timeout: 1s"
	j.send(event(0, "ann", 1, 0), event(1, "bob", 1, 0))
	j.runOnce(keyed+dedup, "aa")

	// An open transaction at the end of one state log keeps its restore from finishing.
	blocker := j.Client(t, kgo.TransactionalID("blocker"))
	if err := blocker.BeginTransaction(); err != nil {
		t.Fatal(err)
	}
	must(blocker.ProduceSync(t.Context(), &kgo.Record{Topic: j.state(), Partition: 1}).First())
	in := j.start(keyed + dedup)
	j.send(event(0, "ann", 1, 0))
	in.waitFor("the other partition is served", func(s *consumer.Status) bool { return s.Tally.Records[1] == 1 })
	time.Sleep(2 * time.Second)
	if s := in.Status(); s.Ready() || s.Rebalances != 1 {
		t.Errorf("after two sessions' time: ready %v, %d rebalances; want it still restoring, in its first generation", s.Ready(), s.Rebalances)
	}
	if err := blocker.EndTransaction(t.Context(), kgo.TryAbort); err != nil {
		t.Fatal(err)
	}
	j.send(event(1, "bob", 1, 0))
	j.expect("aadd")
}

func TestLatestIsFixedAtTheFirstStart(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Start(t), 1, nil)
	j.Produce(t, &kgo.Record{Topic: j.input, Value: []byte("before the group began")})
	j.runOnce("start: latest\n"+keyed+dedup, "")
	must(j.Admin(t).UpdatePartitions(t.Context(), 2, j.input))
	j.send(event(0, "ann", 1, 0), event(1, "bob", 1, 0))
	j.runOnce("start: latest\n"+keyed+dedup, "aa")
}

func TestAStartThatCannotWorkSaysWhy(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		prepare  func(j *job)
		input    map[string]string
		settings string
		phrases  []string
	}{
		"no broker": {
			prepare: func(j *job) {
				j.Broker, j.kafka = &testbroker.Broker{Addrs: []string{testbroker.FreeAddr(j.t)}}, "connect_timeout: 300ms"
			},
			phrases: []string{"no Kafka broker answered at 127.0.0.1:", "connection refused"},
		},
		"no input": {
			prepare: func(j *job) { j.input += "-mistyped" },
			phrases: []string{"-mistyped\" does not exist"},
		},
		"a key in two partitions": {
			prepare: func(j *job) { j.send(event(0, "ann", 1, 0), event(1, "ann", 2, 0)) },
			phrases: []string{"two partitions", "partitioned_by_user: false", "or true"},
		},
		"compacted rejects": {
			prepare: func(j *job) { j.CreateNamedTopic(j.t, j.rejected(), 1, map[string]string{"cleanup.policy": "compact"}) },
			phrases: []string{".rejected", "is compacted"},
		},
		"state that expires": {
			prepare: func(j *job) { j.CreateNamedTopic(j.t, j.state(), 2, nil) },
			phrases: []string{".state", "retention.ms"},
		},
		"tombstones that cannot follow their user": {
			prepare: func(*job) {}, input: map[string]string{"cleanup.policy": "compact"}, settings: rekeyed,
			phrases: []string{"is compacted", "tombstones"},
		},
		"members that differ on re-keying": {
			prepare: func(j *job) { j.start(rekeyed + dedup).waitToHold(4) }, settings: keyed,
			phrases: []string{"stop them all first"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, testbroker.Start(t), 2, test.input)
			test.prepare(j)
			j.start(test.settings + dedup).expectFailure(test.phrases...)
		})
	}
}

func TestAnUnreadableBatchBlocksOnlyItsPartition(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Embedded(t), 2, nil)
	j.send(event(0, "ann", 1, 0))
	j.produceRaw(0, 4, []byte("not zstd"))
	j.Produce(t, &kgo.Record{Topic: j.input, Value: []byte("behind it")})
	j.send(event(1, "bob", 1, 0))
	in := j.start(keyed + dedup)
	in.waitToSay(fmt.Sprintf("the batch at %s/0/1 cannot be read", j.input))
	j.expect("aa")
}

// produceRaw writes a batch of one record whose encoded form is given.
func (j *job) produceRaw(partition int32, attributes int16, records []byte) {
	batch := kmsg.RecordBatch{
		Length: int32(49 + len(records)), PartitionLeaderEpoch: -1, Magic: 2, Attributes: attributes,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: records,
	}
	batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[21:], crc32.MakeTable(crc32.Castagnoli)))
	request := &kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
		Topic: j.input, TopicID: j.Fake.TopicInfo(j.input).TopicID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch.AppendTo(nil)}},
	}}}
	response := must(request.RequestWith(j.t.Context(), j.Client(j.t).Broker(int(j.Fake.LeaderFor(j.input, partition)))))
	if code := response.Topics[0].Partitions[0].ErrorCode; code != 0 {
		j.t.Fatalf("the batch was refused with code %d", code)
	}
}
