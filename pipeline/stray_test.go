package pipeline

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func unique(window time.Duration) Stage {
	return Stage{Name: "unique", Kind: CountUnique, Window: window}
}

// users is what a count_unique stage tells a gauge, and a file's summary.
type users struct{ now, final, peak int }

func usersOf(p *Partition, stage int) users {
	final, peak := p.Recount(stage)
	return users{int(p.Stats(nil)[stage].Unique), final, peak}
}

// visitors returns n events, each of a user of its own, evenly spaced.
func visitors(n int, from, gap int64) []event {
	events := make([]event, n)
	for i := range events {
		events[i] = event{user: i, t: from + int64(i)*gap}
	}
	return events
}

func TestStraysDoNotMoveTheCountOfUsers(t *testing.T) {
	const n, perWindow = 6000, 1000
	for _, window := range []time.Duration{5 * time.Minute, 48 * time.Hour} {
		for name, offset := range map[string]int64{"tomorrow": day, "most of a window": int64(window) * 9 / 10, "2099": 27_000 * day, "1970": -start} {
			for pattern, isStray := range map[string]func(int) bool{
				"one":              func(i int) bool { return i == n-10 },
				"from the first":   func(i int) bool { return i%10 == 0 },
				"in runs":          func(i int) bool { return i%1000/100 == 1 },
				"after a long run": func(i int) bool { return i%10 == 0 || i < 300 },
			} {
				for _, rekeyed := range []bool{false, true} {
					c := config(2*time.Minute, unique(window))
					c.Rekeyed = rekeyed
					j, events := newJudge(t, c), visitors(n, start, int64(window)/perWindow)
					want := int64(1) // the stray user
					if offset < 0 {
						want = 0
					}
					for i := range events {
						if isStray(i) {
							events[i] = event{user: strayUser, t: events[i].t + offset}
						} else if i >= n-perWindow {
							want++
						}
					}
					if rekeyed && pattern == "after a long run" && offset > 0 && offset <= day*2 {
						continue // that is what a faster source looks like
					}
					if j.events(t, events...); j.Stats(nil)[0].Unique != want {
						t.Errorf("%v, %s, %s, re-keyed %t: %d users, want %d", window, name, pattern, rekeyed, j.Stats(nil)[0].Unique, want)
					}
				}
			}
		}
	}
}

func TestABatchOfLateRecordsLeavesTheCountAlone(t *testing.T) {
	j := newJudge(t, config(2*time.Minute, unique(5*time.Minute)))
	j.events(t, visitors(1000, start, second/10)...)
	j.events(t, steady(1000, 1000, start-6*60*second, second/100)...)
	if got := usersOf(j.Partition, 0); got.now != 1000 || got.final != 1000 {
		t.Errorf("got %+v", got)
	}
}

func TestStraysDoNotAddUpToAJump(t *testing.T) {
	j, events := newJudge(t, config(2*time.Minute, unique(5*time.Minute))), visitors(2000, start, second/100)
	for i := range 3 {
		events[1000+i].t += int64(i+1) * 110 * second
	}
	if j.events(t, events...); usersOf(j.Partition, 0).now != len(events) {
		t.Errorf("got %+v", usersOf(j.Partition, 0))
	}
}

// The offsets vary, so that some strays fall due while they are near the count's time.
func TestStraysDoNotMoveTheCountOfASparseStream(t *testing.T) {
	for _, gap := range []int64{2 * second, 150 * second} {
		for _, offset := range []int64{6600 * second, 7600 * second, 8600 * second, 27_000 * day, -start} {
			j, perWindow := newJudge(t, config(2*time.Minute, unique(5*time.Minute))), int(300*second/gap)
			for i, e := range visitors(6000, start, gap) {
				if i%20 == 0 {
					e.t += offset
				}
				j.events(t, e)
				if i < 200 || i%20 != 19 {
					continue
				}
				if got := int(j.Stats(nil)[0].Unique); got < perWindow*9/10 || got > perWindow*11/10+3 {
					t.Fatalf("a gap of %v and strays %v ahead: %d users at record %d, want about %d", time.Duration(gap), time.Duration(offset), got, i, perWindow)
				}
			}
			if got := usersOf(j.Partition, 0); got.peak > perWindow*11/10+3 {
				t.Errorf("a gap of %v and strays %v ahead: got %+v", time.Duration(gap), time.Duration(offset), got)
			}
		}
	}
}

func TestAFileIsCountedAlikeInAnyOrder(t *testing.T) {
	c := config(2*time.Minute, unique(5*time.Minute))
	c.KeepAll = true
	for name, reorder := range map[string]func([]event){
		"sorted":       func([]event) {},
		"reversed":     slices.Reverse[[]event],
		"by partition": func(e []event) { slices.SortStableFunc(e, func(a, b event) int { return a.user%2 - b.user%2 }) },
		"shuffled": func(e []event) {
			rand.New(rand.NewPCG(1, 2)).Shuffle(len(e), func(i, j int) { e[i], e[j] = e[j], e[i] })
		},
	} {
		for _, n := range []int{100, 720, 5000} {
			j, events := newJudge(t, c), visitors(n, start, 5*second)
			reorder(events)
			j.events(t, events...)
			if got := usersOf(j.Partition, 0); got.final != 60 || got.peak != 60 {
				t.Errorf("%d records, %s: got %+v, want 60", n, name, got)
			}
		}
	}
}

// Any of its steps might be a stray's, and the count must not lag for that.
func TestCountOfASlowStreamIsExact(t *testing.T) {
	const window = 3600 * second
	for _, from := range []int64{start, start + 9000*day} {
		r := rand.New(rand.NewPCG(1, 5))
		j, latest, now, peak := newJudge(t, config(time.Minute, unique(time.Duration(window)))), map[int]int64{}, from, 0
		for i := range 2000 {
			now += r.Int64N([]int64{window / 100, window / 4, window / 4, window * 3 / 2}[i/50%4])
			user, count := r.IntN(40), 0
			j.events(t, event{user: user, t: now})
			latest[user] = now
			for _, at := range latest {
				if now-at < window {
					count++
				}
			}
			peak = max(peak, count)
			if got := usersOf(j.Partition, 0); got != (users{count, count, peak}) {
				t.Fatalf("record %d: got %+v, want %d with a peak of %d", i, got, count, peak)
			}
		}
	}
}

func TestCountIsRightOnceARekeyedBacklogHasDrained(t *testing.T) {
	c := config(2*time.Minute, unique(time.Hour))
	c.Rekeyed = true
	sources := make([][]event, 3)
	for i, e := range visitors(24*600, start, 6*second) {
		source := i % 2
		if i%101 == 0 {
			source = 2
		}
		sources[source] = append(sources[source], e)
	}
	for _, order := range [][3]int{{0, 1, 2}, {2, 1, 0}, {1, 2, 0}} {
		var log stateLog
		for _, source := range order {
			for batch := range slices.Chunk(sources[source], 3000) {
				o := log.open(t, c)
				o.events(t, batch...)
				o.save(t, false)
			}
		}
		if got := log.open(t, c).Stats(nil)[0].Unique; got != 600 {
			t.Errorf("sources in the order %v: %d users, want 600", order, got)
		}
	}
}

// A fixed window's counter is dated by its first record, which may be a stray
// that came long before the others.
func TestAStrayDoesNotResetACounter(t *testing.T) {
	const hour, gap = 3600 * second, second
	c := config(2*time.Minute, Stage{Name: "limit", Kind: RateLimit, Counter: true, Max: 5, Window: time.Hour})
	for ahead := 2 * hour; ahead < 4*hour; ahead += hour / 4 {
		j, m := newJudge(t, c), newModel(c)
		events := steady(0, int(4*hour/gap), start, gap)
		for i := 60; i < len(events); i += 60 {
			if events[i].user = 1; events[i].t < start+2*hour {
				events[i].user = 2
			}
		}
		events[0], events[1].user = event{user: 1, t: start + ahead}, 2
		for i, v := range j.events(t, events...) {
			m.check(t, i, events[i], v)
		}
	}
}

func TestShrinkingDuringARestoreShowsInTheWindow(t *testing.T) {
	c := config(time.Second, dedup(24*time.Hour))
	var log stateLog
	writer := log.open(t, c)
	writer.events(t, steady(0, 20_000, start, second)...)
	writer.save(t, false)
	reader := log.open(t, c)
	reader.Shrink(reader.Bytes() / 2)
	want := reader.Stats(nil)[0].Window
	writer.save(t, false)
	if reader.catchUp(t); reader.Stats(nil)[0].Window != want {
		t.Errorf("the window is %v, want %v", reader.Stats(nil)[0].Window, want)
	}
}
