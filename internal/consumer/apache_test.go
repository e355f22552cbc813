//go:build integration

package consumer_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

var backlogEvents = flag.Int("backlog", 1_500_000, "events in the day's backlog that is re-keyed")

// TestOnApacheKafka has what the embedded broker cannot show.
func TestOnApacheKafka(t *testing.T) {
	broker := testbroker.Apache(t,
		"--set", "transactional.id.expiration.ms=2000", "--set", "transaction.remove.expired.transaction.cleanup.interval.ms=500",
		"--set", "producer.id.expiration.ms=2000", "--set", "producer.id.expiration.check.interval.ms=500",
		"--set", "log.retention.check.interval.ms=500", "--set", "log.initial.task.delay.ms=500",
		"--set", "group.min.session.timeout.ms=1000")
	t.Run("LogAppendTime", func(t *testing.T) { testLogAppendTime(t, broker) })
	t.Run("IdlePastTheTransactionalIDsExpiry", func(t *testing.T) { testIdleSpell(t, broker) })
	t.Run("BackfillThenRetention", func(t *testing.T) { testBackfill(t, broker) })
	t.Run("RekeyedBacklogWithAKill", func(t *testing.T) { testBacklogWithKill(t, broker) })
}

func testLogAppendTime(t *testing.T, broker *testbroker.Broker) {
	j := newJob(t, broker, 1, map[string]string{"message.timestamp.type": "LogAppendTime"})
	first, second := event(0, "ann", 1, 0), event(0, "ann", 1, 0)
	first.Timestamp, second.Timestamp = origin, origin.Add(48*time.Hour) // the sender's times would dodge the window
	j.send(first, second)
	j.runOnce(dedup, "ad")
	appended := j.ReadCommitted(t, 2, j.input)
	for i, got := range j.outputs() {
		if !got.Timestamp.Equal(appended[i].Timestamp) || time.Since(got.Timestamp) > time.Hour {
			t.Errorf("record %d has the timestamp %v, want %v", i, got.Timestamp, appended[i].Timestamp)
		}
	}
}

func testIdleSpell(t *testing.T, broker *testbroker.Broker) {
	j := newJob(t, broker, 1, nil)
	j.send(event(0, "ann", 1, 0))
	j.start(keyed + dedup)
	j.expect("a")
	admin := j.Admin(t)
	eventually(t, "the broker has forgotten the ID", func() bool {
		return !strings.Contains(strings.Join(must(admin.ListTransactions(t.Context(), nil, nil)).TransactionalIDs(), " "), j.group)
	})
	j.send(event(0, "ann", 1, 0), event(0, "ann", 2, 0))
	j.expect("ada")
}

func testBackfill(t *testing.T, broker *testbroker.Broker) {
	const settings = "stages: [{name: d, dedup: {by: [value.id], window: 1h}}]"
	j := newJob(t, broker, 1, map[string]string{"retention.ms": "-1"})
	j.CreateNamedTopic(t, j.accepted(), 1, nil) // with the broker's week, to show when the sweep has come
	monthOld := func(id int) *kgo.Record {
		r := event(0, "ann", id, 0)
		r.Timestamp = time.Now().AddDate(0, -1, 0)
		return r
	}
	j.send(monthOld(1))
	in, admin := j.start(settings), j.Admin(t)
	eventually(t, "retention has erased the output", func() bool {
		return must(admin.ListStartOffsets(t.Context(), j.accepted()))[j.accepted()][0].Offset > 0
	})
	in.stop()
	j.send(monthOld(1))
	j.start(settings).waitFor("the repeat is caught", func(s *consumer.Status) bool { return s.Tally.Records[1] == 1 })
}

func testBacklogWithKill(t *testing.T, broker *testbroker.Broker) {
	// What the sources may run ahead and a few transactions hold, in each of two
	// stages. Forgetting nothing would take 1.75 entries an event.
	const mostEntries = 1_500_000
	j := newJob(t, broker, 4, nil)
	j.kafka = "session_timeout: 3s"
	producer := j.Client(t, kgo.ProducerLinger(20*time.Millisecond), kgo.MaxBufferedRecords(100000), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for r := range backlog(*backlogEvents) {
		r.Topic = j.input
		j.sent++
		producer.Produce(t.Context(), r, nil)
	}
	if err := producer.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}

	path := filepath.Join(t.TempDir(), "backlog.yaml")
	if err := os.WriteFile(path, j.configuration("http: off\n"+backlogRules), 0o600); err != nil {
		t.Fatal(err)
	}
	doomed := exec.CommandContext(t.Context(), testbroker.Binary(t), "run", "-c", path)
	if err := doomed.Start(); err != nil {
		t.Fatal(err)
	}
	survivor := j.start(backlogRules)

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	witness := j.Client(t, kgo.ConsumeTopics(j.accepted(), j.rejected()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var peak atomic.Int64
	go func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			stages := survivor.Status().Stages
			peak.Store(max(peak.Load(), stages[0].Entries+stages[1].Entries))
		}
	}()
	checkBacklog(t, *backlogEvents, func(yield func(*kgo.Record) bool) {
		sources := map[string]bool{}
		for seen := 0; seen < j.sent; {
			fetches := witness.PollFetches(ctx)
			if ctx.Err() != nil {
				t.Fatalf("only %d of %d records came out", seen, j.sent)
			}
			for r := range fetches.RecordsAll() {
				if seen++; seen == j.sent/3 {
					if err := doomed.Process.Kill(); err != nil {
						t.Fatal(err)
					}
					_ = doomed.Wait() // it reports the kill
				}
				if r.Topic == j.accepted() {
					yield(r)
				} else if source := header(r, "dedup.source"); sources[source] {
					t.Fatalf("%s was rejected twice", source)
				} else {
					sources[source] = true
				}
			}
		}
	})
	t.Logf("%d records; the windows peaked at %d entries", j.sent, peak.Load())
	if peak.Load() > mostEntries {
		t.Errorf("want at most %d entries, whatever the backlog", mostEntries)
	}
}
