package main

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/rekey"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

func TestResetReplays(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		g := newGroup(t, 2, settings)
		g.Produce(t, slices.Concat(g.events(0, "ada", "1", "1", "2"), g.events(1, "bob", "1"))...)
		running := g.start().awaitVerdicts(4)
		g.do("reset", "--to", "earliest").says(t, exitFailed, "has 1 member", "stop every instance")
		g.do("reset", "--to", "earliest", "--dry-run").says(t, exitDone, "nothing was changed", "replays 3", "would be refused")
		running.stop()

		// The dry run left the windows alone.
		g.judge(g.events(1, "bob", "1")...)
		g.read(g.rejected, 2)

		g.do("reset", "--to", "earliest").says(t, exitDone, "/0 3 0 3 replays 3", "up to 5 records", "AGAIN")
		if g.firstOffset(g.name+".state") == 0 {
			t.Error("the old state was not trimmed")
		}
		g.start().awaitVerdicts(5).stop()
		g.read(g.accepted, 2*3)
		g.read(g.rejected, 2*2)
	})
}

func TestResetToATimeOrTheEnd(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 2, inPlace)
	ago := func(hours int) time.Time { return time.Now().Add(-time.Duration(hours) * time.Hour) }
	g.Produce(t, g.event(0, "ada", "old", ago(5)), g.event(0, "ada", "new", ago(1)), g.event(1, "bob", "old", ago(5)))
	g.do("reset", "--to", "2h", "--dry-run").says(t, exitDone, "/0 none 1 2 reads 1", "/1 none 1 1 reads 0")
	if made := g.topics(); len(made) > 0 {
		t.Fatalf("a dry run made %v", made)
	}
	g.do("reset", "--to", ago(2).Format(time.RFC3339)).says(t, exitDone, "/0 none 1 2")
	g.start().awaitVerdicts(1).stop()

	g.Produce(t, g.events(1, "bob", "skipped")...)
	g.do("reset", "--to", "latest").says(t, exitDone, "skips 1", "neither output")
	g.judge(g.event(0, "ada", "new", ago(1))) // no longer a duplicate
	for _, r := range g.read(g.accepted, 2) {
		if !strings.Contains(string(r.Value), "new") {
			t.Errorf("accepted %s", r.Value)
		}
	}
}

// Each fault stops run, which names reset as the way out.
func TestResetIsTheWayOut(t *testing.T) {
	t.Parallel()
	forge := func(g *testGroup, value []byte) { g.Produce(g.t, &kgo.Record{Topic: g.name + ".state", Value: value}) }
	faults := map[string]func(g *testGroup){
		"damaged state": func(g *testGroup) { forge(g, []byte("junk")) },
		"newer state": func(g *testGroup) {
			newer := []byte("DDS\x7f")
			forge(g, binary.BigEndian.AppendUint32(newer, crc32.Checksum(newer, crc32.MakeTable(crc32.Castagnoli))))
		},
		"deleted state":     func(g *testGroup) { g.delete(g.name + ".state") },
		"offset moved back": func(g *testGroup) { g.commitOffset(g.input, 0) },
		"smaller input": func(g *testGroup) {
			g.recreate(g.input, 1)
			g.Produce(g.t, g.events(0, "ada", "1")...)
		},
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, settings string) {
				g := newGroup(t, 3, settings)
				g.judge(g.events(0, "ada", "1")...)
				fault(g)
				g.do("run").says(t, exitFailed, "dedupconsumer reset")
				g.do("reset", "--to", "earliest").says(t, exitDone, "are cleared")
				g.start().awaitVerdicts(1).stop()
				g.judge(g.events(0, "ada", "1")...)
				g.read(g.accepted, 2)
				g.read(g.rejected, 1)
			})
		})
	}
}

func (g *testGroup) commitOffset(topic string, offset int64) {
	g.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	g.must(g.Admin(g.t).CommitAllOffsets(g.t.Context(), g.name, offsets))
}

func TestResetClearsTheLogsOfPartitionsThatComeBack(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 2, inPlace)
	g.judge(g.events(1, "ada", "1", "2")...)
	g.recreate(g.input, 1)
	g.do("reset", "--to", "latest").says(t, exitDone, "are cleared")
	_, err := g.Admin(t).CreatePartitions(t.Context(), 1, g.input)
	g.must(err)
	g.judge(g.events(1, "ada", "1")...)
	g.read(g.accepted, 3)
}

func TestResetCountsWhatWaitsToBeJudged(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1, rekeyed)
	g.judge(g.events(0, "ada", "1")...)
	// As if an instance had re-keyed these and stopped before judging them.
	waiting := []*kgo.Record{g.event(0, "bob", "1", time.Now().Add(-time.Hour)), g.event(0, "bob", "2", time.Now().Add(time.Minute))}
	g.Produce(t, waiting...)
	for _, r := range waiting {
		var wrapped record.Record
		rekey.Wrap(nil, &wrapped, record.Origin{Offset: r.Offset})
		name, value, _, _ := wrapped.Headers.Next()
		g.Produce(t, &kgo.Record{Topic: g.name + ".rekey", Value: r.Value, Headers: []kgo.RecordHeader{{Key: string(name), Value: value}}})
	}
	g.do("reset", "--to", "earliest", "--dry-run").says(t, exitDone, "2 records, of which 2 replayed from the input and 0 DROPPED")

	// With re-keying turned off, what it left behind is still cleared.
	g.configure(inPlace)
	g.do("reset", "--to", waiting[1].Timestamp.Format(time.RFC3339)).says(t, exitDone, "1 replayed from the input and 1 DROPPED")
	g.configure(rekeyed)
	g.start().awaitVerdicts(1).stop()
	g.read(g.accepted, 2)
}

func TestResetAbortsADeadInstancesTransaction(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1, inPlace)
	g.judge(g.events(0, "ada", "1")...)
	dead := g.Client(t, kgo.TransactionalID(g.name+"."+g.input+".0"), kgo.TransactionTimeout(5*time.Minute))
	g.must(dead.BeginTransaction())
	g.must(dead.ProduceSync(t.Context(), &kgo.Record{Topic: g.name + ".state", Value: []byte("half done")}).FirstErr())

	g.do("reset", "--to", "earliest").says(t, exitDone, "replays 1")
	if dead.EndTransaction(t.Context(), kgo.TryCommit) == nil {
		t.Error("the open transaction could still commit")
	}
}

func TestNoInstanceJoinsDuringAReset(t *testing.T) {
	t.Parallel()
	g := newGroupOn(t, testbroker.Embedded(t), 1, inPlace)
	g.judge(g.events(0, "ada", "1")...)
	reached, release := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	g.Fake.ControlKey(kmsg.TxnOffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		g.Fake.DropControl()
		reach()
		g.Fake.SleepControl(func() { <-release })
		return nil, nil, false
	})
	result := make(chan outcome)
	go func() { result <- g.do("reset", "--to", "earliest") }()
	<-reached
	late := g.do("run")
	close(release)
	(<-result).says(t, exitDone, "replays 1")
	late.says(t, exitFailed, "has members")
}
