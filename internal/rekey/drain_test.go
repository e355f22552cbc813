package rekey

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// input is a partition with a backlog: records evenly spread over a day.
type input struct {
	*Source
	records, sent int
	untimed       bool
	future        bool
}

// Sources are fetched in a random order, hear of one another late, and restart.
func TestABacklogDrainsAndNoPromiseIsEarly(t *testing.T) {
	wall := day.AddDate(1, 0, 0)
	for seed, sources := range []int{1, 2, 3, 8, 8, 40, 256} {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		inputs, clocks, left := make([]input, sources), slices.Repeat(Clocks{Unknown}, sources), 0
		for i := range inputs {
			in := input{Source: NewSource(Unheard), records: (1<<20 + r.IntN(1<<21)) / sources}
			switch r.IntN(8) * min(i, 1) {
			case 1:
				in.records = 0
			case 2:
				in.records = r.IntN(3000)
			case 3:
				in.untimed = true
			case 4:
				in.future = true
			}
			inputs[i], left = in, left+in.records
		}
		pace, heard, stalled := NewPace(rules), slices.Repeat([]Report{Unheard}, sources), 0
		for now, idle := wall, 0; idle < 20; now = now.Add(time.Second) {
			before := left
			for _, i := range r.Perm(sources) {
				in := &inputs[i]
				if r.IntN(3) == 0 {
					heard[i] = in.Report
				}
				if r.IntN(200) == 0 {
					in.Source = NewSource(in.Report)
				}
				if pace.Update(heard); pace.MustWait(in.Source) {
					continue
				}
				pace.Aim(in.Source, now)
				slowest, known := clocks.Slowest()
				for range min(1+r.IntN(5000), in.records-in.sent) {
					at := day.Add(24 * time.Hour / time.Duration(in.records) * time.Duration(in.sent)).UnixNano()
					if in.sent, left = in.sent+1, left-1; in.future {
						at = wall.AddDate(70, 0, 0).UnixNano()
					}
					if in.untimed {
						continue
					}
					if in.Observe(at, wall.UnixNano()); known && at < slowest {
						t.Fatalf("%d sources: source %d sent %v after all had promised %v", sources, i, time.Unix(0, at), time.Unix(0, slowest))
					}
				}
				if pace.Fetched(in.Source, now.Add(time.Millisecond), in.sent < in.records, false); pace.HasNews(in.Source) {
					clocks[i] = in.Tell()
				}
			}
			if left == 0 {
				idle++
			} else if left < before {
				stalled = 0
			} else if stalled++; stalled > 50 {
				t.Fatalf("%d sources: all wait, with %d records left", sources, left)
			}
		}
		if slowest, known := clocks.Slowest(); !known || slowest < day.Add(12*time.Hour).UnixNano() {
			t.Errorf("%d sources: the windows' clock ends at %v", sources, time.Unix(0, slowest))
		}
	}
}
