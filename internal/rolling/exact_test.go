package rolling

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// hashers make keys from numbers: evenly, and so that they collide in every way
// short of being equal.
var hashers = map[string]func(uint64) Key{
	"spread":           spread,
	"one part":         func(n uint64) Key { k := spread(n); k.a >>= partBits; return k },
	"last bucket":      func(n uint64) Key { k := spread(n); k.b = math.MaxUint32; return k },
	"one slot and tag": func(n uint64) Key { return Key{7, 1 << 31, uint32(n)} },
}

func spread(n uint64) Key {
	r := rand.NewPCG(n, 1)
	return MakeKey(r.Uint64(), r.Uint64())
}

// naiveBlocked is the rule as it is stated: t and limit others lie in a span shorter than the window.
func naiveBlocked(times []int64, t, window int64, limit int) bool {
	all := append(slices.Clone(times), t)
	slices.Sort(all)
	for i := 0; i+limit < len(all); i++ {
		if all[i] <= t && t <= all[i+limit] && all[i+limit]-all[i] < window {
			return true
		}
	}
	return false
}

// naiveWait tries each moment at which a time expires.
func naiveWait(times []int64, t, window int64, limit int) time.Duration {
	if !naiveBlocked(times, t, window, limit) {
		return 0
	}
	for _, old := range slices.Compact(slices.Sorted(slices.Values(times))) {
		if old+window > t && !naiveBlocked(times, old+window, window, limit) {
			return time.Duration(old + window - t)
		}
	}
	return Never
}

// testWindow is a Dedup or a Limit.
type testWindow struct {
	*exact
	Add  func(Key, int64)
	Wait func(k Key, t int64, limit int) time.Duration
}

func limitWindow(length, grace int64) testWindow {
	l := NewLimit(length, grace, 0)
	return testWindow{&l.exact, l.Add, l.Wait}
}

func dedupWindow(length, grace int64) testWindow {
	d := NewDedup(length, grace)
	return testWindow{&d.exact, d.Add, func(k Key, t int64, _ int) time.Duration {
		if _, found := d.Copy(k, t); !found {
			return 0
		}
		return d.Standing(k, t).Wait
	}}
}

// checkBooks recounts what the structures keep running totals of.
func checkBooks(t *testing.T, x testWindow) {
	t.Helper()
	var keys, logged int
	var bytes int64
	inUse := map[*logPart]int{}
	x.logs.each(func(r ref) {
		times := slices.Concat(x.logs.sorted(r, new([1][]int64))...)
		if !slices.IsSorted(times) || r.log.ends != [2]int64{times[0], times[len(times)-1]} {
			t.Fatalf("log %+v has times %v", r.log, times)
		}
		keys, logged = keys+1, logged+len(times)
		if r.log.class == classLong {
			bytes += x.logs.long[r.key].bytes()
		} else if r.log.inArena() {
			inUse[r.part] += capacity(r.log.class)
		}
	})
	for i := range x.logs.parts {
		p := &x.logs.parts[i]
		if bytes += p.bytes(); inUse[p] != p.inUse {
			t.Fatalf("part %d uses %d places, and says %d", i, inUse[p], p.inUse)
		}
	}
	entries := logged
	switch c := x.contents.(type) {
	case *Dedup:
		entries -= keys
		for _, p := range c.index.parts {
			entries += p.live
		}
	case *Limit:
		for _, g := range c.groups {
			entries, logged = entries+int(g.chained), logged-int(g.logged)
		}
		if logged != 0 {
			t.Fatalf("the groups miscount logged entries by %d", logged)
		}
	}
	if keys != x.logs.keys || bytes != x.logs.bytes || entries != x.Len() {
		t.Fatalf("found %d keys, %d bytes and %d entries; the totals say %d, %d and %d",
			keys, bytes, entries, x.logs.keys, x.logs.bytes, x.Len())
	}
}

// Entries are added, forgotten and queued again at random, in tides that make
// every structure grow and shrink.
func TestExactAgainstNaiveModel(t *testing.T) {
	for name, hash := range hashers {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(12) {
				exerciseExact(t, rand.New(rand.NewPCG(seed, 0)), hash, seed%2 == 0)
			}
		})
	}
}

func exerciseExact(t *testing.T, r *rand.Rand, hash func(uint64) Key, dedup bool) {
	window, limit := 1+r.Int64N(40), 1+r.IntN(6)
	x := limitWindow(window, 0)
	if dedup {
		x, limit = dedupWindow(window, 0), 1
	}
	x.restartAt(1<<32 - 1000) // positions are cut to 32 bits in the index
	keys := []uint64{20, 300, 3000}[r.IntN(3)]
	model := map[Key][]int64{}
	var order []entry
	for step := range 4000 {
		k, at := hash(r.Uint64N(keys)), int64(step/8)-r.Int64N(60)
		want := naiveWait(model[k], at, window, limit)
		if got := x.Wait(k, at, limit); got != want {
			t.Fatalf("step %d: wait at %d is %d, want %d (window %d, limit %d, times %v)", step, at, got, want, window, limit, model[k])
		}
		if want == 0 || r.IntN(10) == 0 {
			x.Add(k, at)
			model[k], order = append(model[k], at), append(order, makeEntry(k, at))
		}
		if ebb := step/1000%2 == 1; ebb && r.IntN(8) == 0 {
			n, keepFrom := r.IntN(min(len(order), 40)+1), at-r.Int64N(200)
			x.credit = uint64(n)
			x.forgetUpTo(x.head+uint64(n), keepFrom, keepFrom+30)
			for _, e := range order[:n] {
				if e.time() >= keepFrom && e.time() <= keepFrom+30 {
					order = append(order, e)
				} else {
					i := slices.Index(model[e.key], e.time())
					model[e.key] = slices.Delete(model[e.key], i, i+1)
				}
			}
			order = order[n:]
		}
		if step%250 == 0 {
			checkBooks(t, x)
		}
	}
	x.forgetAllUpTo(x.tail)
	checkBooks(t, x)
}

// One key grows through every class of block to many leaves, and back.
func TestLongLogAgainstNaiveModel(t *testing.T) {
	for seed := range uint64(9) {
		r := rand.New(rand.NewPCG(seed, 0))
		limit := []int{1, 3, 700}[seed%3]
		window := int64(limit) * 4
		x, k := limitWindow(window, 0), spread(1)
		var model []int64 // sorted
		for step := range 9000 {
			at := []int64{r.Int64N(9000), -int64(step), int64(step) - r.Int64N(50)}[seed/3]
			got := x.Wait(k, at, limit)
			if want := sweepWait(model, at, window, limit); got != want {
				t.Fatalf("seed %d, step %d: wait is %d, want %d", seed, step, got, want)
			}
			if got == 0 {
				x.Add(k, at)
				model = slices.Insert(model, upTo(model, at), at)
			}
			for x.Len() > 0 && (step > 7000 && r.IntN(3) > 0 || r.IntN(100) == 0) {
				i := upTo(model, x.at(x.head).time())
				model = slices.Delete(model, i-1, i)
				x.forgetAllUpTo(x.head + 1)
			}
			if step%500 == 0 {
				checkBooks(t, x)
			}
		}
	}
}

// sweepWait is naiveWait in one pass over sorted times, for long histories.
func sweepWait(times []int64, t, window int64, limit int) time.Duration {
	free := t
	for i := 0; i+limit <= len(times); i++ {
		first, last := times[i], times[i+limit-1]
		if last-first < window && last-window < free && free < first+window {
			free = first + window
		}
	}
	return time.Duration(free - t)
}

// A reject must not walk the whole history to find its next free time.
func TestRejectsInReverseOrderTakeShortcuts(t *testing.T) {
	x, k := limitWindow(10, 0), spread(1)
	for at := int64(0); at > -200_000; at-- {
		if x.Wait(k, at, 2) == 0 {
			x.Add(k, at)
		} else if long := x.logs.long[k]; long != nil && len(long.path) > 4 {
			t.Fatalf("at %d the search visited %d of %d leaves", at, len(long.path), len(long.leaves))
		}
	}
	if n := len(x.logs.long[k].leaves); n < 50 {
		t.Fatalf("only %d leaves were made", n)
	}
}

func TestExtremeTimesAndWindows(t *testing.T) {
	const first, last = -9214560000e9, 9214646400e9 - 1
	k := spread(1)
	for _, x := range []testWindow{dedupWindow(math.MaxInt64, math.MaxInt64), limitWindow(math.MaxInt64, math.MaxInt64)} {
		x.Add(k, first)
		if wait := x.Wait(k, last, 1); wait != 0 {
			t.Errorf("584 years later: wait %v", wait)
		}
		if wait := x.Wait(k, first+5, 1); wait != math.MaxInt64-5 {
			t.Errorf("5 ns later: wait %d", wait)
		}
		x.Add(k, last)
		for at, want := range map[int64]time.Duration{last: math.MaxInt64, last - 5: math.MaxInt64, 0: math.MaxInt64} {
			if wait := x.Wait(k, at, 1); wait != want {
				t.Errorf("at %d: wait %d, want %d", at, wait, want)
			}
		}
		for range 3 {
			x.Tick(first)
			x.Tick(last)
		}
		if x.Len() != 2 {
			t.Errorf("%d entries are left", x.Len())
		}
	}
}

func TestDedupHoldsAtMost32BytesAnID(t *testing.T) {
	const fixed = 64 << 10 // two chunks, and the slack of each part
	x := NewDedup(1, 0)
	check := func() {
		if x.Bytes() > 32*int64(x.Len())+fixed {
			t.Fatalf("%d bytes for %d IDs", x.Bytes(), x.Len())
		}
	}
	for n := range uint64(1_000_000) {
		x.Add(spread(n), 0)
		check()
	}
	for x.Len() > 0 {
		x.forgetAllUpTo(x.head + 100)
		check()
	}
}
