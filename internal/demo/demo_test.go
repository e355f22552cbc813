package demo

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

func TestTidyKeepsWhatIsUnjudged(t *testing.T) {
	b, err := startBroker()
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	witness := &testbroker.Broker{Addrs: b.ListenAddrs()}
	var records []*kgo.Record
	for range 2 * keptOffsets {
		records = append(records, &kgo.Record{Topic: input}, &kgo.Record{Topic: rejected})
	}
	witness.Produce(t, records...)
	var offsets kadm.Offsets
	offsets.AddOffset(input, 0, keptOffsets/2, -1)
	if err := witness.Admin(t).CommitAllOffsets(t.Context(), group, offsets); err != nil {
		t.Fatal(err)
	}
	if err := b.tidy(); err != nil {
		t.Fatal(err)
	}
	for topic, want := range map[string]int64{input: keptOffsets / 2, rejected: keptOffsets} {
		if got := b.PartitionInfo(topic, 0).LogStartOffset; got != want {
			t.Errorf("%s begins at %d, want %d", topic, got, want)
		}
	}
}

func TestScreen(t *testing.T) {
	const (
		counts = "0 accepted, 0 duplicate, 0 rate_limited, 0 invalid"
		first  = `dropped duplicate    "user-1"    why` + "\n"
		own    = `dropped duplicate    "\x1b[2J"   why` + "\n"
		erase  = display.EraseLine
	)
	for terminal, want := range map[bool]string{
		true:  erase + first + erase + own + erase + counts + erase + counts,
		false: first + own + counts + "\n",
	} {
		var out strings.Builder
		s := newScreen(&out, terminal)
		for _, user := range []string{"user-1", "user-2", "\x1b[2J", "too soon after"} {
			s.offer(consumer.Commit{Drops: []consumer.Drop{{User: user, Reason: pipeline.Duplicate, Detail: "why"}}})
		}
		began := s.lastCounts
		s.update(consumer.Status{}, began.Add(time.Millisecond))
		s.update(consumer.Status{}, began.Add(countsEvery))
		if out.String() != want {
			t.Errorf("terminal %t:\ngot  %q\nwant %q", terminal, &out, want)
		}
	}
}
