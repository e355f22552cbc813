package main

import (
	"errors"
	"fmt"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

func TestRedriveChoosesAndCopiesOnce(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		g := newGroup(t, 2, settings)
		start := time.Now().Add(-time.Hour).Truncate(time.Second)
		var sent []*kgo.Record
		for i := range 6 { // the last three of each user are over the limit
			at := start.Add(time.Duration(i) * time.Minute)
			sent = append(sent, g.event(0, "ada", fmt.Sprint(i), at), g.event(1, "bob", fmt.Sprint(i), at))
		}
		sent = append(sent, g.event(1, "bob", "0", start), g.event(1, "", "no user", start))
		for _, r := range sent {
			r.Key, r.Headers = []byte("key"), []kgo.RecordHeader{{Key: "trace", Value: r.Value}}
		}
		g.Produce(t, sent...)
		running := g.start().awaitVerdicts(14)
		minute := func(n int) string { return start.Add(time.Duration(n) * time.Minute).Format(time.RFC3339) }

		g.do("redrive").says(t, exitUsage, "choose rejects")
		g.do("redrive", "--dry-run").says(t, exitDone, "Would copy 8", "6 rate_limited in stage flood", "1 duplicate in stage retries", "1 invalid")
		if slices.Contains(g.topics(), g.name+".redrive") {
			t.Error("a dry run made the ledger")
		}
		g.do("redrive", "--stage", "flod").says(t, exitDone, "Copied 0", "No reject matches", "stage flood")
		g.do("redrive", "--user-id", "ada", "--since", minute(4), "--until", minute(5)).says(t, exitDone, "Copied 1 reject ")
		g.do("redrive", "--user-id", "ada").says(t, exitDone, "Copied 2", "Left out 1")
		g.do("redrive", "--stage", "flood", "--dry-run").says(t, exitDone, "Would copy 3", "Left out 3")
		g.do("redrive", "--reason", "rate_limited", "--reason", "invalid").says(t, exitDone, "Copied 4", "Left out 3")
		g.do("redrive", "--stage", "flood").says(t, exitDone, "Copied 0", "Left out 6")

		describe := func(records []*kgo.Record) map[string]int {
			seen := map[string]int{}
			for _, r := range records {
				seen[fmt.Sprintf("%d %s %s %q %d", r.Partition, r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli())]++
			}
			return seen
		}
		if got, want := describe(g.read(g.accepted, 13)), describe(slices.Delete(sent, 12, 13)); !reflect.DeepEqual(got, want) {
			t.Errorf("accepted:\n%v\nwant:\n%v", got, want)
		}
		if status := running.Status(); status.Aborts > 0 {
			t.Errorf("the running group had %d aborts", status.Aborts)
		}
	})
}

func TestRedriveSkipsWhatCannotBeCopied(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1, inPlace)
	g.CreateNamedTopic(t, g.accepted, 4, map[string]string{"max.message.bytes": "1000"})
	g.CreateNamedTopic(t, g.rejected, 1, map[string]string{"max.message.bytes": "3000"})
	small := g.events(0, "spammer", "small")[0]
	small.Key = []byte("21") // which Java's partitioner hashes to -973932308
	large := slices.Concat(g.events(0, "ada", strings.Repeat("x", 2000)), g.events(0, "ada", strings.Repeat("y", 4000)))
	uncompressed := g.Client(t, kgo.ProducerBatchCompression(kgo.NoCompression()))
	g.must(uncompressed.ProduceSync(t.Context(), append(large, small)...).FirstErr())
	g.start().awaitVerdicts(3).stop()
	g.Produce(t, &kgo.Record{Topic: g.rejected, Value: []byte("someone else's")})

	g.do("redrive", "--all").says(t, exitDone, "Copied 1 reject ", "Skipped 2", "/0/0 it takes", "/0/1 it is a stand-in", "Left out 1 whose dedup.source")
	if got, want := g.read(g.accepted, 1)[0].Partition, int32(-973932308&0x7fffffff%4); got != want {
		t.Errorf("the copy is in partition %d, want %d", got, want)
	}
}

// fillRejects writes rejects with distinct values straight into the reject topic.
func (g *testGroup) fillRejects(partitions, each int, batch string) {
	g.t.Helper()
	var records []*kgo.Record
	for i := range partitions * each {
		records = append(records, &kgo.Record{Topic: g.rejected, Partition: int32(i % partitions), Value: fmt.Append(nil, batch, i), Headers: []kgo.RecordHeader{
			{Key: "dedup.reason", Value: []byte([]string{"invalid", "duplicate", "rate_limited"}[i/partitions%3])},
			{Key: "dedup.source", Value: fmt.Appendf(nil, "%s/0/%d", g.input, i)},
		}})
	}
	g.Produce(g.t, records...)
}

func groupWithRejects(t *testing.T, b *testbroker.Broker, partitions, each int) *testGroup {
	t.Helper()
	g := newGroupOn(t, b, 1, inPlace)
	g.CreateNamedTopic(t, g.accepted, 1, nil)
	g.CreateNamedTopic(t, g.rejected, partitions, nil)
	g.fillRejects(partitions, each, "a")
	return g
}

func (g *testGroup) wantCopiedOnce(n int) {
	g.t.Helper()
	distinct := map[string]bool{}
	for _, r := range g.read(g.accepted, n) {
		distinct[string(r.Value)] = true
	}
	if len(distinct) != n {
		g.t.Errorf("%d distinct copies, want %d", len(distinct), n)
	}
}

func TestRedriveKilledAndRunAgain(t *testing.T) {
	t.Parallel()
	const partitions, each, kills = 40, 300, 6
	g := groupWithRejects(t, testbroker.Start(t), partitions, each)
	binary, admin := testbroker.Binary(t), g.Admin(t)
	written := func() int64 {
		ends, err := admin.ListEndOffsets(t.Context(), g.accepted)
		g.must(err)
		return ends[g.accepted][0].Offset
	}
	midway := 0
	for range kills {
		before := written()
		process := exec.Command(binary, "redrive", "-c", g.path, "--all")
		g.must(process.Start())
		ended := make(chan error, 1)
		go func() { ended <- process.Wait() }()
		for len(ended) == 0 && written() < before+each {
		}
		_ = process.Process.Kill() // it may have ended
		if <-ended; !process.ProcessState.Exited() {
			midway++
		}
	}
	if midway == 0 {
		t.Error("no kill came before the end")
	}
	g.do("redrive", "--all").says(t, exitDone, "Copied")
	g.wantCopiedOnce(partitions * each)
}

func TestRedrivesAtOnce(t *testing.T) {
	t.Parallel()
	const partitions, each = 12, 300
	g := groupWithRejects(t, testbroker.Start(t), partitions, each)
	var rivals sync.WaitGroup
	for i, choice := range []string{"--all", "--reason=invalid", "--all", "--reason=duplicate"} {
		rivals.Go(func() {
			time.Sleep(time.Duration(i) * 15 * time.Millisecond)
			for range 3 {
				if got := g.do("redrive", choice); got.status != exitDone {
					got.expect(t, exitFailed, "running it again copies the rest")
				}
			}
		})
	}
	rivals.Wait()
	g.do("redrive", "--all").says(t, exitDone, "Copied")
	g.wantCopiedOnce(partitions * each)
}

// Before KIP-890, a lost request makes the producer take its ID again, and a
// rival may have had it in between.
func TestRedriveRereadsTheLedgerWithANewEpoch(t *testing.T) {
	t.Parallel()
	g := groupWithRejects(t, testbroker.Embedded(t, kfake.MaxVersions(kversion.V3_6_0())), 2, 5)
	reached, release := make(chan struct{}), make(chan struct{})
	g.Fake.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		return nil, errors.New("cut the connection"), true
	})
	inits := 0
	g.Fake.ControlKey(kmsg.InitProducerID.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if inits++; inits == 2 {
			close(reached)
			g.Fake.SleepControl(func() { <-release })
		}
		return nil, nil, false
	})
	first := make(chan outcome)
	go func() { first <- g.do("redrive", "--all") }()
	select {
	case <-reached:
	case got := <-first:
		t.Fatalf("the ID was not taken again: %+v", got)
	}
	rival := g.do("redrive", "--all")
	close(release)
	(<-first).says(t, exitDone, "Copied 5", "Left out 5")
	rival.says(t, exitDone, "Copied 5", "Left out 5")
	g.wantCopiedOnce(10)
}

func TestRedriveSpansTransactions(t *testing.T) {
	t.Parallel()
	g := groupWithRejects(t, testbroker.Start(t), 1, 21_000)
	g.do("redrive", "--all").says(t, exitDone, "Copied 21000")
	g.do("redrive", "--all").says(t, exitDone, "Left out 21000")
	g.read(g.name+".redrive", 3)
	g.wantCopiedOnce(21_000)
}

func TestRedriveLedger(t *testing.T) {
	t.Parallel()
	g := groupWithRejects(t, testbroker.Start(t), 1, 6)
	ledger := g.name + ".redrive"
	g.do("redrive", "--reason", "invalid").says(t, exitDone, "Copied 2")
	g.do("redrive", "--reason", "duplicate").says(t, exitDone, "Copied 2")
	if entry := string(g.read(ledger, 2)[1].Value); !strings.HasPrefix(entry, `{"version":1,"topic":"`+g.rejected) || !strings.HasSuffix(entry, `"partition":0,"steps":[1,3]}`) {
		t.Errorf("the entry is %s", entry)
	}

	// Retention takes offsets 0 to 3, and with them all that the first entry speaks of.
	var expired kadm.Offsets
	expired.AddOffset(g.rejected, 0, 4, -1)
	_, err := g.Admin(t).DeleteRecords(t.Context(), expired)
	g.must(err)
	g.do("redrive", "--all").says(t, exitDone, "Copied 1", "Left out 1")
	g.read(ledger, 2)
	g.do("redrive", "--all").says(t, exitDone, "Copied 0", "Left out 2")

	// A new topic has other rejects at the same offsets.
	g.recreate(g.rejected, 1)
	g.fillRejects(1, 6, "b")
	g.do("redrive", "--all").says(t, exitDone, "Copied 6")
	g.read(ledger, 1)
	g.wantCopiedOnce(11)
}

func TestRedriveStopsAtALedgerThatItCannotTrust(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	for entry, want := range map[string]string{`{"version":2,"steps":"other"}`: "newer release", `{}`: "damaged", "junk": "damaged", "": "retention"} {
		g := groupWithRejects(t, b, 1, 1)
		ledger := g.name + ".redrive"
		if entry == "" {
			g.CreateNamedTopic(t, ledger, 1, map[string]string{"retention.ms": "60000"})
		} else {
			g.CreateNamedTopic(t, ledger, 1, map[string]string{"retention.ms": "-1"})
			g.Produce(t, &kgo.Record{Topic: ledger, Value: []byte(entry)})
		}
		g.do("redrive", "--all").says(t, exitFailed, want)
		g.read(g.accepted, 0)
	}
}
