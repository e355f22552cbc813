package windowtest

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/window"
)

// model is the rule stated as plainly as possible, over whole ticks.
type model struct {
	length   int
	accepted map[string][]int
}

// fullest tries every window that holds the tick.
func (m *model) fullest(id string, tick int) int {
	most := 0
	for end := tick; end < tick+m.length; end++ {
		n := 0
		for _, at := range m.accepted[id] {
			if end-m.length < at && at <= end {
				n++
			}
		}
		most = max(most, n)
	}
	return most
}

func (m *model) allow(id string, limit, tick int, unit time.Duration) window.Decision {
	m.accepted[id] = slices.DeleteFunc(m.accepted[id], func(at int) bool { return at <= tick-m.length })
	if used := m.fullest(id, tick); used < limit {
		m.accepted[id] = append(m.accepted[id], tick)
		return yes(limit - used - 1)
	}
	if limit == 0 {
		return no(window.Never)
	}
	wait := 1
	for m.fullest(id, tick+wait) >= limit {
		wait++
	}
	return no(time.Duration(wait) * unit)
}

func testModel(t *testing.T, factory Factory) {
	for seed := range uint64(18) {
		random := rand.New(rand.NewPCG(seed, 0))
		unit := []time.Duration{1, 333_333_337, time.Hour}[seed%3]
		disorder := []int{1, 4, 30}[seed/3%3]
		m := &model{length: 1 + random.IntN(12), accepted: map[string][]int{}}
		usual := 1 + random.IntN(5)
		l := factory.must(t, usual, time.Duration(m.length)*unit)
		for i, now := 0, 0; i < 100; i++ {
			now += random.IntN(3) / 2
			id, tick, limit := string(rune('a'+random.IntN(2))), now-random.IntN(disorder), usual
			if random.IntN(5) == 0 {
				limit = random.IntN(8)
			}
			before := slices.Clone(m.accepted[id])
			want := m.allow(id, limit, tick, unit)
			if got, err := l.AllowLimit(id, limit, origin.Add(time.Duration(tick)*unit)); err != nil || got != want {
				t.Fatalf("seed %d, call %d: %d per %d ticks of %v, at %d after %v: got %+v, %v; want %+v",
					seed, i, limit, m.length, unit, tick, before, got, err, want)
			}
		}
	}
}
