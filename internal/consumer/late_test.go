package consumer_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

// These tests are about requests and news that arrive late. internal/faults
// delays them for real, on Apache Kafka.

// watch shows each request of a kind to see, and cuts its connection if see returns true.
func (j *job) watch(key kmsg.Key, see func(kmsg.Request) (cut bool)) {
	j.Fake.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if !see(request) {
			return nil, nil, false
		}
		j.Fake.KeepControl()
		return nil, errors.New("cut"), true
	})
}

func TestAnUnansweredProduceIsAbortedByANewEpoch(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Embedded(t, kfake.MaxVersions(kversion.V2_5_0())), 1, nil)
	j.kafka = "transaction_timeout: 1s"
	j.send(event(0, "ann", 1, 0), event(0, "ann", 1, 0))
	var mended atomic.Bool
	j.watch(kmsg.Produce, func(kmsg.Request) bool { return !mended.Load() })
	j.watch(kmsg.EndTxn, func(request kmsg.Request) bool {
		if !request.(*kmsg.EndTxnRequest).Commit {
			t.Error("it aborted within its epoch, so the Produce could still land behind the marker")
		}
		return false
	})
	j.start(keyed+dedup).waitFor("a transaction has failed", func(s *consumer.Status) bool { return s.Aborts > 0 })
	mended.Store(true)
	j.expect("ad")
}

func TestUnansweredOffsetsDoNotCommitInTheirEpoch(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Embedded(t, kfake.MaxVersions(kversion.V2_5_0())), 1, nil)
	j.send(event(0, "ann", 1, 0), event(0, "ann", 1, 0))
	var stray atomic.Pointer[kmsg.TxnOffsetCommitRequest]
	j.watch(kmsg.TxnOffsetCommit, func(request kmsg.Request) bool {
		return stray.CompareAndSwap(nil, request.(*kmsg.TxnOffsetCommitRequest))
	})
	j.watch(kmsg.EndTxn, func(request kmsg.Request) bool {
		if request.(*kmsg.EndTxnRequest).ProducerEpoch == stray.Load().ProducerEpoch {
			t.Error("it committed in the stray's epoch, so the stray could stay pending for ever")
		}
		return false
	})
	in := j.start(keyed + dedup)
	j.expect("ad")
	if aborts := in.Status().Aborts; aborts > 0 {
		t.Errorf("it cost %d reloads", aborts)
	}
}

func TestALateJoinDoesNotEndAStaticMember(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Embedded(t), 1, nil)
	var first atomic.Pointer[kmsg.JoinGroupRequest]
	j.watch(kmsg.JoinGroup, func(request kmsg.Request) bool {
		first.CompareAndSwap(nil, request.(*kmsg.JoinGroupRequest))
		return false
	})
	j.kafka = "session_timeout: 2s"
	j.send(event(0, "ann", 1, 0))
	in := j.start("instance_id: pod-0\n" + keyed + dedup)
	j.expect("a")

	late := *first.Load()
	must(late.RequestWith(t.Context(), j.Client(t)))
	in.waitFor("it has joined again", func(s *consumer.Status) bool { return s.Rebalances > 1 })
	j.send(event(0, "ann", 1, 0))
	j.expect("ad")
}

func TestAnInputThatTheBrokerHasYetToHearOf(t *testing.T) {
	t.Parallel()
	broker := testbroker.Embedded(t)
	j := &job{Broker: broker, t: t, group: broker.Name(t), input: broker.Name(t), kafka: "connect_timeout: 1m"}
	in := j.start(keyed + dedup)
	time.Sleep(300 * time.Millisecond)
	must(j.Admin(t).CreateTopic(t.Context(), 1, 1, nil, j.input))
	in.waitToHold(1)
}
