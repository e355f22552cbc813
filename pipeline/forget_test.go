package pipeline

import (
	"math/rand/v2"
	"testing"
	"time"
)

// steady returns n events with fresh IDs from the first on, evenly spaced.
func steady(first, n int, from, gap int64) []event {
	events := make([]event, n)
	for i := range events {
		events[i] = event{user: (first + i) % 5000, id: first + i, t: from + int64(i)*gap}
	}
	return events
}

func everyKind(window time.Duration) []Stage {
	return []Stage{
		dedup(window),
		limit(100, window),
		{Name: "counter", Kind: RateLimit, Counter: true, Max: 100, Window: window / 2},
		{Name: "unique", Kind: CountUnique, Window: window},
	}
}

func (j *judge) entries(stage int) int64 { return j.Stats(nil)[stage].Entries }

func TestMemoryLevelsOffAndIsGivenBack(t *testing.T) {
	const perWindow = 5000
	j := newJudge(t, config(time.Second, everyKind(10*time.Second)...))
	var level int64
	for w := range 20 {
		events := steady(w*perWindow, perWindow, start+int64(w)*10*second, 10*second/perWindow)
		for i := 0; i < len(events); i += 10 {
			events[i].t = []int64{0, start + 30*day, start + 9000*day}[i%3]
		}
		j.events(t, events...)
		if w < 6 {
			level = max(level, j.Bytes())
		} else if j.Bytes() > level*11/10 || j.entries(0) > 2*perWindow {
			t.Fatalf("window %d: %d bytes and %d IDs, after a level of %d bytes", w, j.Bytes(), j.entries(0), level)
		}
	}
	j.events(t, steady(1e6, 200_000, start+200*second, 1)...)
	if j.Bytes() < 5*level {
		t.Fatalf("the burst took only %d bytes", j.Bytes())
	}
	j.events(t, steady(2e6, 6*perWindow, start+201*second, 10*second/perWindow)...)
	if j.Bytes() > level*3/2 {
		t.Errorf("%d bytes are held after the burst, and %d before", j.Bytes(), level)
	}
}

func TestClockFindsItsWayBackAfterALongRunOfStrays(t *testing.T) {
	const gap = second / 100
	for name, stray := range map[string]int64{"tomorrow": start + day, "1970": 0, "past the wall clock": start + 9000*day} {
		j := newJudge(t, config(time.Second, dedup(time.Minute)))
		before := steady(0, 20_000, start, gap)
		j.events(t, before...)
		j.events(t, steady(1e6, 6000, stray, 1000)...)
		for i, v := range j.events(t, before[15_000:]...) {
			if v.Reason != Duplicate {
				t.Fatalf("%s: repeat %d got through", name, i)
			}
		}
		after := steady(20_000, 30_000, start+20_000*gap, gap)
		j.events(t, after...)
		if clock, _ := j.Clock(); time.Unix(0, after[len(after)-1].t).Sub(clock).Abs() > 10*time.Second || j.entries(0) > 10_000 {
			t.Errorf("%s: the clock is at %v, with %d entries", name, clock, j.entries(0))
		}
	}
}

func TestStreamAheadOfTheWallClockIsStillForgotten(t *testing.T) {
	j := newJudge(t, config(time.Second, dedup(10*time.Second)))
	for s := range 150 {
		j.wall = time.Unix(0, start+int64(s)*second)
		j.events(t, steady(s*1000, 1000, j.wall.Add(time.Hour).UnixNano(), second/1000)...)
		if clock, _ := j.Clock(); clock.After(j.wall) {
			t.Fatalf("the clock is at %v, past %v", clock, j.wall)
		}
	}
	if n := j.entries(0); n < 11_000 || n > 40_000 {
		t.Errorf("%d of 150,000 entries are held", n)
	}
}

func TestKeepAllForgetsNothingButCountsLateRecords(t *testing.T) {
	c := config(time.Second, dedup(time.Second))
	c.KeepAll = true
	j, events := newJudge(t, c), steady(0, 10_000, start, second)
	j.events(t, events...)
	if v := j.events(t, events[0])[0]; v.Reason != Duplicate || !v.Late {
		t.Errorf("got %+v", v)
	}
}

// Sources hours apart are mixed, and Follow is called at uneven steps.
func TestFollowKeepsWhatIsAheadOfTheSlowestSource(t *testing.T) {
	for _, step := range []int{1, 40, 5000} {
		c := config(time.Second, dedup(5*time.Second), limit(2, 5*time.Second))
		c.Rekeyed = true
		j, m := newJudge(t, c), newModel(c)
		r := rand.New(rand.NewPCG(1, 2))
		sources := []int64{start, start + 3600*second, start + 7200*second}
		const n = 60_000
		saved, accepted := 0, 0
		for i := range n {
			source := r.IntN(len(sources))
			sources[source] += second
			at := sources[source] - r.Int64N(2)*second
			e := event{user: int(at / (20 * second)), id: r.IntN(5), t: at}
			v := j.events(t, e)[0]
			if m.check(t, i, e, v); v.Late {
				t.Fatalf("step %d: record %d is late", step, i)
			}
			if v.Reason == Accepted {
				accepted++
			}
			if i%step == 0 {
				j.Follow(min(sources[0], sources[1], sources[2]) - r.Int64N(3)*second)
			}
			if i%500 == 0 {
				j.Save(false, func(piece []byte) { saved += len(piece) })
			}
		}
		// At most one entry is logged again for each arrival, in each of two stages.
		if saved > accepted*2*2*18 {
			t.Errorf("step %d: %d bytes were saved for %d records", step, saved, accepted)
		}
		if held := j.entries(0); step < 5000 && held > 7000 {
			t.Errorf("step %d: %d of %d entries are held", step, held, accepted)
		}
	}
}

func TestNothingIsForgottenBeforeFollow(t *testing.T) {
	c := config(0, dedup(time.Second))
	c.Rekeyed = true
	j := newJudge(t, c)
	j.events(t, steady(0, 10_000, start, second)...)
	j.events(t, event{t: wall.Add(time.Hour).UnixNano()})
	if _, known := j.Clock(); known || j.entries(0) != 10_001 {
		t.Fatalf("clock known: %t, entries: %d", known, j.entries(0))
	}
	for i := range int64(8) {
		j.Follow(start + day + i*second)
	}
	if j.entries(0) != 0 {
		t.Errorf("%d entries are left", j.entries(0))
	}
}

func TestShrinkForgetsTheOldestAndReportsTheRealWindow(t *testing.T) {
	j := newJudge(t, config(time.Second, dedup(24*time.Hour), limit(100, time.Second)))
	events := steady(0, 60_000, start, second)
	j.events(t, events...)
	target := j.Bytes() / 2
	j.Shrink(target)
	stats := j.Stats(nil)
	if j.Bytes() > target || j.Bytes() < target*9/10 {
		t.Errorf("%d bytes are held, for a target of %d", j.Bytes(), target)
	}
	if real := time.Duration(stats[0].Entries) * time.Second; (stats[0].Window-real).Abs() > 15*time.Minute || stats[1].Window != time.Second {
		t.Errorf("got %+v", stats)
	}
	if v := j.events(t, events[0], events[50_000]); v[0].Reason != Accepted || v[1].Reason != Duplicate {
		t.Errorf("got %+v", v)
	}

	j = newJudge(t, config(time.Second, everyKind(time.Hour)...))
	j.events(t, events...)
	if j.Shrink(0); j.Bytes() != 0 {
		t.Errorf("%d bytes are left", j.Bytes())
	}
}
