package consumer_test

import (
	"bytes"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

// backlogRules holds a flooder to a limit, and everyone else to none that they could reach.
const (
	floodLimit   = 3
	backlogRules = rekeyed + `stages:
  - {name: d, dedup: {by: [value.id], window: 1m}}
  - {name: r, rate_limit: {max: 1000, window: 1m, overrides: {flooder: 3}}}`
)

func backlogTime(id, events int) time.Duration {
	return (24 * time.Hour / time.Duration(events) * time.Duration(id)).Truncate(time.Millisecond)
}

func floods(id int) bool { return id%8 == 0 }

// backlog yields a day of unkeyed events, a quarter of them twice, spread unevenly
// over four partitions: one is idle, one sparse, and two drain hours apart.
func backlog(events int) iter.Seq[*kgo.Record] {
	random := rand.New(rand.NewPCG(1, 0))
	partition := func(at time.Duration) int {
		switch roll := random.IntN(1000); {
		case roll < 2:
			return 1
		case roll < 150 || roll < 600 && at > 20*time.Hour:
			return 2
		}
		return 3
	}
	return func(yield func(*kgo.Record) bool) {
		for id := range events {
			at, user := backlogTime(id, events), "flooder"
			if !floods(id) {
				user = fmt.Sprint("user-", random.IntN(5000))
			}
			for range 1 + random.IntN(4)/3 {
				r := event(partition(at), user, id, at)
				if r.Key = nil; !yield(r) {
					return
				}
			}
		}
	}
}

// checkBacklog holds the accepted records against the rules, whichever copies survived.
func checkBacklog(t *testing.T, events int, accepted iter.Seq[*kgo.Record]) {
	t.Helper()
	copies := make([]int, events)
	for r := range accepted {
		_, id, _ := bytes.Cut(r.Value, []byte(`"id":"`))
		copies[must(strconv.Atoi(string(id[:bytes.IndexByte(id, '"')])))]++
	}
	var flood []time.Duration
	for id, n := range copies {
		if n > 1 || n == 0 && !floods(id) {
			t.Fatalf("event %d was accepted %d times", id, n)
		}
		if n == 1 && floods(id) {
			flood = append(flood, backlogTime(id, events))
		}
	}
	for i := floodLimit; i < len(flood); i++ {
		if flood[i]-flood[i-floodLimit] < time.Minute {
			t.Fatalf("the flooder got past the limit at %v", flood[i])
		}
	}
	if minutes := 24 * 60; len(flood) < minutes*floodLimit/2 {
		t.Errorf("only %d of the flooder's events passed in %d minutes", len(flood), minutes)
	}
}

func TestARekeyedBacklogHasEveryDuplicateCaught(t *testing.T) {
	t.Parallel()
	const events = 80000
	j := newJob(t, testbroker.Start(t), 4, nil)
	j.send(slices.Collect(backlog(events))...)
	first, second := j.start(backlogRules), j.start(backlogRules)
	eventually(t, "some are judged", func() bool { return first.Status().Tally.Records[0]+second.Status().Tally.Records[0] > 0 })
	first.stop()
	checkBacklog(t, events, slices.Values(slices.DeleteFunc(j.outputs(), func(r *kgo.Record) bool { return r.Topic != j.accepted() })))
}
