package rolling

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestHashMapAgainstBuiltIn(t *testing.T) {
	for name, hash := range hashers {
		r := rand.New(rand.NewPCG(1, 0))
		var m hashMap[int]
		model := map[Key]int{}
		for step := range 30_000 {
			k := hash(r.Uint64N(1500))
			if got := m.find(k); (got != nil) != (model[k] != 0) || got != nil && *got != model[k] {
				t.Fatalf("%s, step %d: found %v, want %d", name, step, got, model[k])
			}
			if step/5000%2 == 0 {
				v, _ := m.put(k)
				*v, model[k] = step+1, step+1
			} else {
				m.remove(k)
				delete(model, k)
			}
			if step%7001 == 0 {
				m.filter(func(k Key, v *int) bool {
					if *v%2 == 0 {
						delete(model, k)
					}
					return *v%2 != 0
				})
			}
			if m.len != len(model) {
				t.Fatalf("%s, step %d: %d keys, want %d", name, step, m.len, len(model))
			}
		}
	}
}

func TestNthAgreesWithSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		times, spread := make([]int64, 1+r.IntN(blockLen)), 1+r.Int64N(1<<r.IntN(20))
		for i := range times {
			times[i] = r.Int64N(spread)
		}
		n := r.IntN(len(times))
		if want := slices.Sorted(slices.Values(times))[n]; nth(times, n) != want {
			t.Fatalf("number %d of %v is not %d", n, times, want)
		}
	}
}

func TestDeltasSurviveEncoding(t *testing.T) {
	for _, d := range []int64{0, 1, -1, 1e3, -1e6, 1e18, 1<<61 - 1, 1 << 61, -1 << 61, -1<<61 - 1, math.MaxInt64, math.MinInt64} {
		encoded := appendDelta(nil, d)
		r := NewReader(encoded)
		if got := r.delta(); got != d || r.Err() != nil || r.Len() != 0 || len(encoded) > binary.MaxVarintLen64+1 {
			t.Errorf("%d came back as %d from %x", d, got, encoded)
		}
	}
}

func TestCounterArithmeticIsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		window, limit := 1+r.Int64N(math.MaxInt64>>r.IntN(62)), 1+r.IntN(20)
		current, previous := r.Uint32N(22), r.Uint32N(22)
		drops := func(elapsed int64) bool {
			share := new(big.Rat).Mul(big.NewRat(int64(previous), 1), big.NewRat(window-elapsed, window))
			return share.Cmp(big.NewRat(int64(limit)-int64(current), 1)) >= 0
		}
		opens := opensAt(current, previous, window, limit)
		if opens < window && drops(opens) || opens > 0 && !drops(opens-1) {
			t.Fatalf("%d and %d of %d in %d: opens at %d", current, previous, limit, window, opens)
		}
		elapsed := r.Int64N(window)
		if (estimate(current, previous, elapsed, window) >= int64(limit)) != drops(elapsed) {
			t.Fatalf("%d and %d of %d at %d of %d", current, previous, limit, elapsed, window)
		}
	}
}

func TestLimiterGivesMemoryBack(t *testing.T) {
	for _, selfExpiry := range []bool{false, true} {
		l := NewLimiter(int64(time.Second), 1000, selfExpiry)
		for n := range uint64(300_000) {
			l.Allow(spread(n%30_000*(n%7)), int64(n), 1000, false)
		}
		peak := l.logs.bytes
		if selfExpiry {
			l.Allow(spread(0), int64(time.Hour), 1, false)
		} else {
			l.Cleanup(int64(time.Hour))
		}
		if held := l.logs.bytes + l.arrivals.bytes(); l.Len() > 1 || held > peak/50 {
			t.Errorf("self-expiry %t: %d keys and %d of %d bytes are left", selfExpiry, l.Len(), held, peak)
		}
	}
}
