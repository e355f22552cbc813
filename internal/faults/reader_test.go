//go:build integration

package faults

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The kinds of finding.
const (
	lost       = "lost"
	doubled    = "doubled"
	misjudged  = "misjudged"
	changed    = "changed"
	outOfOrder = "out of order"
	exited     = "exited"
	stalled    = "stalled"
	broken     = "the suite broke"
)

// findings is all that went wrong in a run.
type findings struct {
	mu       sync.Mutex
	counts   map[string]int
	examples []string
}

func (f *findings) add(kind, format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.counts == nil {
		f.counts = map[string]int{}
	}
	if f.counts[kind]++; f.counts[kind] <= 5 {
		f.examples = append(f.examples, time.Now().Format("15:04:05.000 ")+kind+": "+fmt.Sprintf(format, args...))
	}
}

func (f *findings) count(kind string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.counts[kind]
}

// report is empty if nothing went wrong.
func (f *findings) report() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.counts) == 0 {
		return ""
	}
	return fmt.Sprintf("%v\n%s", f.counts, strings.Join(f.examples, "\n"))
}

// reader follows both outputs as a read_committed client, and checks all that
// can be told from one record: once, unchanged, in its partition and in order.
type reader struct {
	group *group
	name  string
	stop  func()

	mu       sync.Mutex
	verdicts []verdict // by the record's number
	complete int       // all records before it have been seen
	newest   []int     // in each partition
	last     map[lane]int
	ends     map[lane]int64 // the offset after the last record or marker
}

type lane struct {
	rejected  bool
	partition int32
	user      int
}

func (g *group) startReader(name string) *reader {
	client, err := newClient(kgo.ConsumeTopics(g.name+".accepted", g.name+".rejected"), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(250*time.Millisecond), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	if err != nil {
		g.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(g.ctx)
	var running sync.WaitGroup
	r := &reader{group: g, name: name, newest: make([]int, g.load.partitions), last: map[lane]int{}, ends: map[lane]int64{}}
	r.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		client.Close()
	})
	g.t.Cleanup(r.stop)
	running.Go(func() {
		for ctx.Err() == nil {
			// The client rides out errors by itself. If it does not, records go missing.
			fetches := client.PollFetches(ctx)
			r.mu.Lock()
			fetches.EachRecord(r.take)
			r.mu.Unlock()
		}
	})
	return r
}

func (r *reader) take(got *kgo.Record) {
	found, load := &r.group.found, r.group.load
	rejected := strings.HasSuffix(got.Topic, ".rejected")
	r.ends[lane{rejected: rejected, partition: got.Partition}] = got.Offset + 1
	if got.Attrs.IsControl() {
		return
	}
	complain := func(kind, format string, args ...any) {
		found.add(kind, "%s reader, %s/%d/%d: %s", r.name, got.Topic, got.Partition, got.Offset, fmt.Sprintf(format, args...))
	}
	n, err := strconv.Atoi(header(got, numberHeader))
	if err != nil || n < 0 || n >= int(r.group.made.Load()) {
		complain(changed, "no such record was sent: %q", got.Headers)
		return
	}
	e := load.event(n)
	want := load.record(n, e)
	own := slices.DeleteFunc(slices.Clone(got.Headers), func(h kgo.RecordHeader) bool { return rejected && strings.HasPrefix(h.Key, "dedup.") })
	if !bytes.Equal(got.Key, want.Key) || !bytes.Equal(got.Value, want.Value) || !got.Timestamp.Equal(want.Timestamp) ||
		got.Partition != want.Partition || len(own) != len(want.Headers) {
		complain(changed, "record %d is %+v, not %+v", n, got, want)
	}

	for len(r.verdicts) <= n {
		r.verdicts = append(r.verdicts, unseen)
	}
	if r.verdicts[n] != unseen {
		complain(doubled, "record %d came before, as %v", n, r.verdicts[n])
		return
	}
	if r.verdicts[n] = accepted; rejected {
		r.verdicts[n] = otherReason
		if i := slices.Index(verdictNames[:], header(got, "dedup.reason")); i > int(accepted) {
			r.verdicts[n] = verdict(i)
		}
	}
	order := lane{rejected, got.Partition, e.user}
	if n < r.last[order] {
		complain(outOfOrder, "record %d follows record %d of the same user", n, r.last[order])
	}
	r.last[order], r.newest[got.Partition] = n, max(n, r.newest[got.Partition])
	for r.complete < len(r.verdicts) && r.verdicts[r.complete] != unseen {
		r.complete++
	}
}

func header(r *kgo.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}

// awaitRecords waits for the first count records, as long as the first missing one keeps changing.
func (r *reader) awaitRecords(count int) bool {
	complete := func() int {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.complete
	}
	for before := complete(); before < count; before = complete() {
		if !eventually(r.group.ctx, r.group.patience, 20*time.Millisecond, func() bool { return complete() > before }) {
			r.group.found.add(stalled, "the %s reader waited %v for record %d %+v", r.name, r.group.patience, before, r.group.load.event(before))
			return false
		}
	}
	return true
}

// awaitEnd waits until the reader is at the outputs' high watermarks, so that
// extra records show, and so does a transaction that stays open.
func (r *reader) awaitEnd() {
	g, behind := r.group, ""
	atEnd := func() bool {
		ends, err := brokers.admin.ListEndOffsets(g.ctx, g.name+".accepted", g.name+".rejected")
		if err != nil || ends.Error() != nil {
			behind = fmt.Sprint(err, ends.Error())
			return false
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		for topic, partitions := range ends {
			for number, end := range partitions {
				if at := r.ends[lane{rejected: strings.HasSuffix(topic, ".rejected"), partition: number}]; at < end.Offset {
					behind = fmt.Sprintf("%s/%d is at %d of %d", topic, number, at, end.Offset)
					return false
				}
			}
		}
		return true
	}
	if !eventually(g.ctx, g.patience, 250*time.Millisecond, atEnd) {
		g.found.add(stalled, "the %s reader did not reach the end: %s", r.name, behind)
	}
}

// finish stops the reader, and returns the verdict that it saw for each of count records.
func (r *reader) finish(count int) []verdict {
	r.stop()
	verdicts := make([]verdict, count)
	copy(verdicts, r.verdicts)
	for n, v := range verdicts {
		if v == unseen {
			r.group.found.add(lost, "the %s reader never saw record %d %+v", r.name, n, r.group.load.event(n))
		}
	}
	return verdicts
}
