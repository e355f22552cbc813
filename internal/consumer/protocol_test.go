package consumer_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

// cut stands for a connection that closes in place of an answer.
var cut *kerr.Error

// brokerErrors lists what each request may be answered with in passing. Those
// under reload must end the transaction, and the others must not.
var brokerErrors = []struct {
	key           kmsg.Key
	retry, reload []*kerr.Error
	legacyOnly    bool
}{
	{key: kmsg.FindCoordinator, retry: []*kerr.Error{kerr.CoordinatorNotAvailable, cut}},
	{key: kmsg.JoinGroup, retry: []*kerr.Error{kerr.NotCoordinator, kerr.CoordinatorLoadInProgress, kerr.UnknownMemberID, kerr.UnknownServerError, cut}},
	{key: kmsg.SyncGroup, retry: []*kerr.Error{kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.NotCoordinator, cut}},
	{key: kmsg.Heartbeat, retry: []*kerr.Error{kerr.RebalanceInProgress, kerr.UnknownMemberID, kerr.NotCoordinator, cut}},
	{key: kmsg.InitProducerID, retry: []*kerr.Error{kerr.ConcurrentTransactions, kerr.NotCoordinator, kerr.UnknownServerError, cut}},
	{key: kmsg.OffsetFetch, retry: []*kerr.Error{kerr.UnstableOffsetCommit, kerr.CoordinatorLoadInProgress, cut}},
	{key: kmsg.ListOffsets, retry: []*kerr.Error{kerr.OffsetNotAvailable, kerr.NotLeaderForPartition, cut}},
	{key: kmsg.Fetch, retry: []*kerr.Error{kerr.NotLeaderForPartition, kerr.FencedLeaderEpoch, kerr.OffsetOutOfRange, kerr.UnknownServerError, cut}},
	{key: kmsg.AddOffsetsToTxn, legacyOnly: true, retry: []*kerr.Error{kerr.ConcurrentTransactions, cut}, reload: []*kerr.Error{kerr.ProducerFenced}},
	{key: kmsg.AddPartitionsToTxn, legacyOnly: true, retry: []*kerr.Error{kerr.ConcurrentTransactions, cut}, reload: []*kerr.Error{kerr.InvalidProducerEpoch}},
	{
		key: kmsg.TxnOffsetCommit, retry: []*kerr.Error{kerr.NotCoordinator, kerr.CoordinatorLoadInProgress, kerr.RequestTimedOut, cut},
		// The last is what an ID that expired during an idle spell gets.
		reload: []*kerr.Error{kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.TransactionAbortable, kerr.InvalidProducerIDMapping},
	},
	{
		key: kmsg.Produce, retry: []*kerr.Error{kerr.NotLeaderForPartition, kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend, kerr.RequestTimedOut, cut},
		reload: []*kerr.Error{kerr.InvalidProducerEpoch, kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID, kerr.InvalidTxnState, kerr.MessageTooLarge},
	},
	{
		key: kmsg.EndTxn, retry: []*kerr.Error{kerr.ConcurrentTransactions, kerr.CoordinatorNotAvailable, kerr.RequestTimedOut, cut},
		reload: []*kerr.Error{kerr.ProducerFenced, kerr.InvalidTxnState, kerr.UnknownServerError},
	},
}

func TestEachBrokerErrorLeavesVerdictsExact(t *testing.T) {
	t.Parallel()
	for _, legacy := range []bool{false, true} {
		for _, row := range brokerErrors {
			if row.legacyOnly && !legacy {
				continue
			}
			for i, answer := range append(row.retry[:len(row.retry):len(row.retry)], row.reload...) {
				name := "cut"
				if answer != cut {
					name = answer.Message
				}
				t.Run(fmt.Sprintf("legacy=%v/%s/%s", legacy, row.key.Name(), name), func(t *testing.T) {
					t.Parallel()
					testBrokerError(t, legacy, row.key, answer, i >= len(row.retry))
				})
			}
		}
	}
}

func testBrokerError(t *testing.T, legacy bool, key kmsg.Key, answer *kerr.Error, reloads bool) {
	var options []kfake.Opt
	if legacy {
		options = append(options, kfake.MaxVersions(kversion.V2_5_0()))
	}
	j := newJob(t, testbroker.Embedded(t, options...), 2, nil)
	j.kafka = "session_timeout: 2s"
	j.send(event(0, "ann", 1, 0), event(1, "bob", 1, 0))
	first := j.start(keyed + dedup)
	first.waitFor("they are committed", func(s *consumer.Status) bool { return s.Tally.Records[0] == 2 })
	first.stop()
	j.send(event(0, "ann", 1, 0), event(0, "ann", 2, 0), event(1, "bob", 2, 0), event(1, "bob", 2, 0))

	fired := j.answerOnce(key, answer)
	in := j.start(keyed + dedup)
	in.waitFor("the error has come, and all is committed", func(s *consumer.Status) bool {
		return fired() && s.Tally.Records[0]+s.Tally.Records[1] >= 4
	})
	if aborts := in.Status().Aborts; reloads != (aborts > 0) {
		t.Errorf("%d transactions were aborted", aborts)
	}
	j.send(event(0, "ann", 2, 0))
	in.waitFor("it goes on", func(s *consumer.Status) bool { return s.Tally.Records[1] >= 3 })
	j.expect("aa" + "daad" + "d")
}

func (j *job) answerOnce(key kmsg.Key, answer *kerr.Error) (fired func() bool) {
	if answer != cut {
		fault := j.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: answer})
		return func() bool { return fault.Hits() > 0 }
	}
	var done atomic.Bool
	j.Fake.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		done.Store(true)
		return nil, errors.New("cut"), true
	})
	return done.Load
}

func TestLeadersAndCoordinatorsMove(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		j := newJob(t, testbroker.Embedded(t), 4, nil)
		in := j.start(settings + dedup)
		want := ""
		for round := range 8 {
			for partition := range 4 {
				j.send(stream(partition, max(round-1, 0)*10, min(round+1, 2)*10, time.Second)...)
				want += strings.Repeat("d", min(round, 1)*10) + strings.Repeat("a", 10)
			}
			j.Fake.ShufflePartitionLeaders()
			j.Fake.RehashCoordinators()
			in.waitFor("they are committed", func(s *consumer.Status) bool { return s.Tally.Records[0]+s.Tally.Records[1] >= int64(j.sent) })
		}
		j.expect(want)
	})
}

func TestDeniedTrimmingIsOnlyReported(t *testing.T) {
	t.Parallel()
	j := newJob(t, testbroker.Embedded(t), 1, nil)
	j.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DeleteRecords}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	j.send(event(0, "ann", 1, 0))
	in := j.start(rekeyed + dedup)
	in.waitToSay("needs the ACL Delete")
	j.send(event(0, "ann", 1, 0))
	j.expect("ad")
}
