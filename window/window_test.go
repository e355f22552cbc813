package window_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/window"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type limiter interface {
	Allow(id string, at time.Time) (window.Decision, error)
	AllowLimit(id string, max int, at time.Time) (window.Decision, error)
	Cleanup(at time.Time) int
	Len() int
}

func exactLimiters(max int, length time.Duration, options ...window.Option) []limiter {
	return []limiter{must(window.NewLimiter(max, length, options...)), must(window.NewShardedLimiter(max, length, options...))}
}

func counters(max int, length time.Duration, options ...window.Option) []limiter {
	return []limiter{must(window.NewCounter(max, length, options...)), must(window.NewShardedCounter(max, length, options...))}
}

func bothKinds(max int, length time.Duration, options ...window.Option) []limiter {
	return append(exactLimiters(max, length, options...), counters(max, length, options...)...)
}

// The conformance suite in windowtest covers disorder; this covers long logs, many clients and Cleanup.
func TestLimiterAgainstNaiveModel(t *testing.T) {
	for _, limit := range []int{1, 2, 3, 10, 17, 100, 256, 700} {
		for _, options := range [][]window.Option{nil, {window.WithSelfExpiry()}} {
			r, length := rand.New(rand.NewPCG(uint64(limit), 0)), 4*limit
			l, model := must(window.NewLimiter(limit, time.Duration(length)*time.Second, options...)), map[string][]int{}
			for step, now := 0, 0; step < 20_000; step++ {
				now += r.IntN(2) + r.IntN(3000)/2999*r.IntN(length)
				id := strconv.Itoa(r.IntN(1 + r.IntN(1+step/2000%4*step/400)))
				times := slices.DeleteFunc(model[id], func(at int) bool { return now-at >= length })
				var want window.Decision
				if len(times) < limit {
					times = append(times, now)
					want = window.Decision{Allowed: true, Remaining: limit - len(times)}
				} else {
					want.RetryAfter = time.Duration(times[0]+length-now) * time.Second
				}
				if model[id] = times; must(l.Allow(id, second(now))) != want {
					t.Fatalf("limit %d, step %d: want %+v", limit, step, want)
				}
				if step%997 == 0 {
					held := l.Len()
					maps.DeleteFunc(model, func(_ string, times []int) bool { return now-times[len(times)-1] >= length })
					if removed := l.Cleanup(second(now)); l.Len() != len(model) || removed != held-len(model) || options != nil && removed != 0 {
						t.Fatalf("limit %d, step %d: removed %d of %d, leaving %d; want %d left", limit, step, removed, held, l.Len(), len(model))
					}
				}
			}
		}
	}
}

func TestCounterAgainstNaiveModel(t *testing.T) {
	const length, limit = 10, 5
	for _, c := range append(counters(limit, length), counters(limit, length, window.WithSelfExpiry())...) {
		r := rand.New(rand.NewPCG(1, 0))
		counts := map[[2]int]int{}
		drops := func(id, at, extra int) bool {
			number := (at + 1000*length) / length
			return (counts[[2]int{id, number}]+extra)*length+counts[[2]int{id, number - 1}]*(length-(at+1000*length)%length) >= limit*length
		}
		for step, now := 0, -2000; step < 10_000; step++ {
			now += r.IntN(2) + r.IntN(100)/99*r.IntN(3*length)
			id, want := r.IntN(3), window.Decision{}
			if want.Allowed = !drops(id, now, 0); want.Allowed {
				counts[[2]int{id, (now + 1000*length) / length}]++
				for !drops(id, now, want.Remaining) {
					want.Remaining++
				}
			} else {
				for drops(id, now+int(want.RetryAfter), 0) {
					want.RetryAfter++
				}
			}
			if got := must(c.Allow(strconv.Itoa(id), time.Unix(0, int64(now)))); got != want {
				t.Fatalf("%T, step %d: got %+v, want %+v", c, step, got, want)
			}
		}
	}
}

func TestCounterTakesAnEarlierTimeAsItsCurrentWindow(t *testing.T) {
	c := must(window.NewCounter(1, 10*time.Second))
	must(c.Allow("a", second(11)))
	if d := must(c.Allow("a", second(9))); d.Allowed || d.RetryAfter != 11*time.Second+1 {
		t.Errorf("got %+v", d)
	}
}

func TestDedupAgainstNaiveModel(t *testing.T) {
	type dedup interface {
		Seen(string, time.Time) (bool, error)
		Refresh(string, time.Time) (bool, error)
		Cleanup(time.Time) int
		Len() int
	}
	for _, d := range []dedup{must(window.NewDedup(10 * time.Second)), must(window.NewShardedDedup(10 * time.Second))} {
		r, last := rand.New(rand.NewPCG(1, 0)), map[string]int{}
		for step := range 10_000 {
			n, now := r.IntN(60), 100+step/5
			id, refresh, ask := strconv.Itoa(n), n%2 == 0, d.Seen
			want := now-last[id] < 10
			if refresh {
				ask = d.Refresh
			}
			if refresh || !want {
				last[id] = now
			}
			if must(ask(id, second(now))) != want {
				t.Fatalf("%T, step %d: want %t", d, step, want)
			}
		}
		if d.Len() != 60 || d.Cleanup(second(5000)) != 60 {
			t.Errorf("%T holds %d", d, d.Len())
		}
	}
}

func TestUniqueAgainstNaiveModel(t *testing.T) {
	type unique interface {
		Add(string, time.Time) error
		Count(time.Time) int
	}
	for _, u := range []unique{must(window.NewUnique(50 * time.Second)), must(window.NewShardedUnique(50 * time.Second))} {
		r, latest := rand.New(rand.NewPCG(1, 0)), map[string]int{}
		for step, now := 0, 1000; step < 10_000; step++ {
			id, at := strconv.Itoa(r.IntN(200)), now-r.IntN(2)*r.IntN(70)
			if err := u.Add(id, second(at)); err != nil {
				t.Fatal(err)
			}
			latest[id] = max(latest[id], at)
			now += r.IntN(2) + r.IntN(300)/299*r.IntN(100)
			maps.DeleteFunc(latest, func(_ string, at int) bool { return now-at >= 50 })
			if got := u.Count(second(now)); got != len(latest) {
				t.Fatalf("%T, step %d: got %d, want %d", u, step, got, len(latest))
			}
		}
	}
}

func TestSelfExpiryKeepsMemoryBounded(t *testing.T) {
	for _, l := range bothKinds(5, 100*time.Second, window.WithSelfExpiry()) {
		must(l.Allow("from the future", second(2e9)))
		for i := range 50_000 {
			must(l.Allow(strconv.Itoa(i), second(i)))
		}
		if l.Len() > 400 {
			t.Errorf("%T holds %d clients", l, l.Len())
		}
	}
}

func TestCleanupRemovesIdleClientsOnly(t *testing.T) {
	for _, l := range bothKinds(1, 10*time.Second) {
		for i := range 3000 {
			must(l.Allow(strconv.Itoa(i), second(i%3*20)))
		}
		must(l.AllowLimit("blocked", 0, second(0)))
		if removed := l.Cleanup(second(40)); removed != 2000 || l.Len() != 1000 || must(l.Allow("2", second(40))).Allowed {
			t.Errorf("%T removed %d and holds %d", l, removed, l.Len())
		}
	}
}

func TestShardedFormsUnderContention(t *testing.T) {
	const limit = 100
	exact, counter := must(window.NewShardedLimiter(limit, time.Hour)), must(window.NewShardedCounter(limit, time.Hour))
	dedup, unique := must(window.NewShardedDedup(time.Hour)), must(window.NewShardedUnique(time.Hour))
	var passed [3]atomic.Int64
	var group sync.WaitGroup
	for g := range 64 {
		group.Go(func() {
			for i := range 50 {
				at := second(i)
				for n, allowed := range []bool{must(exact.Allow("k", at)).Allowed, must(counter.Allow("k", at)).Allowed, !must(dedup.Seen("k", at))} {
					if allowed {
						passed[n].Add(1)
					}
				}
				_ = unique.Add(strconv.Itoa(g), at)
				exact.Cleanup(at)
			}
		})
	}
	group.Wait()
	got := []int64{passed[0].Load(), passed[1].Load(), passed[2].Load(), int64(unique.Count(second(50)))}
	if want := []int64{limit, limit, 1, 64}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNoAllocationOnceWarm(t *testing.T) {
	ids := []string{"a", "b", "c", "d", "e"}
	for _, limit := range []int{1, 10, 1000} {
		for _, l := range append(bothKinds(limit, time.Duration(limit)*8), bothKinds(limit, time.Duration(limit)*8, window.WithSelfExpiry())...) {
			var now int64
			calls := func() {
				for range 30_000 {
					now++
					_, _ = l.Allow(ids[now%5], time.Unix(0, now))
				}
			}
			calls()
			// With self-expiry, a deque gets its spare chunk some time after it starts.
			if allocs := testing.AllocsPerRun(5, calls); allocs > 1 {
				t.Errorf("%T, limit %d: %v allocations in 30,000 calls", l, limit, allocs)
			}
		}
	}
}

func TestBadArguments(t *testing.T) {
	check := func(err, want error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	errOf := func(_ any, err error) error { return err }
	for _, length := range []time.Duration{0, -1} {
		for _, err := range []error{
			errOf(window.NewLimiter(1, length)), errOf(window.NewShardedLimiter(1, length)),
			errOf(window.NewCounter(1, length)), errOf(window.NewShardedCounter(1, length)),
			errOf(window.NewDedup(length)), errOf(window.NewShardedDedup(length)),
			errOf(window.NewUnique(length)), errOf(window.NewShardedUnique(length)),
		} {
			check(err, window.ErrWindow)
		}
	}
	check(errOf(window.NewCounter(-1, 1)), window.ErrLimit)
	for _, l := range bothKinds(1, 1) {
		check(errOf(l.Allow("", second(0))), window.ErrEmptyID)
		check(errOf(l.AllowLimit("a", -1, second(0))), window.ErrLimit)
		check(errOf(l.Allow("a", time.Time{})), window.ErrTime)
		check(errOf(l.Allow("a", time.Date(2262, 1, 1, 0, 0, 0, 0, time.UTC))), window.ErrTime)
		check(errOf(l.Allow("a", time.Date(1678, 1, 1, 0, 0, 0, 0, time.UTC))), nil)
		if l.Cleanup(time.Time{}) != 0 || l.Cleanup(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)) != 1 {
			t.Errorf("%T: Cleanup outside the range of times", l)
		}
	}
	check(errOf(must(window.NewDedup(1)).Seen("", second(0))), window.ErrEmptyID)
	check(must(window.NewUnique(1)).Add("", second(0)), window.ErrEmptyID)
}

func TestClockIgnoresStrays(t *testing.T) {
	var clock window.Clock
	var readings []int64
	for i := range int64(1100) {
		at := i
		if i%20 == 0 {
			at = []int64{-1e9, 1e6, 1e12}[i/20%3]
		}
		if reading, closed := clock.Observe(at, 1e9); closed {
			readings = append(readings, reading/50)
		}
	}
	if want := []int64{7, 18}; !slices.Equal(readings, want) {
		t.Errorf("got %v, want %v", readings, want)
	}
}
