package rekey

import (
	"testing"
	"time"
)

// live runs a busy source and another that both keep up, and passes on each of
// the other's promises. Each second, the other has what send gives it.
func live(other *Source, seconds int, busyUntil time.Duration, send func(now time.Duration), told func(now, promise time.Duration)) {
	pace, busy := NewPace(rules), NewSource(Unheard)
	for i := range seconds {
		now := 10*time.Hour + time.Duration(i)*time.Second
		feed(busy, 512, min(now, busyUntil))
		send(now)
		for _, s := range []*Source{busy, other} {
			pace.Fetched(s, day.Add(now), false, false)
		}
		if pace.HasNews(other) {
			told(now, time.UnixMilli(other.Tell()).Sub(day))
		}
		pace.Update([]Report{busy.Report, other.Report})
		pace.Aim(other, day.Add(now))
	}
}

// Each swing back and forth would age the windows, so that they forgot a late
// record before its retry came.
func TestThePromiseOfASourceThatKeepsUpDoesNotSwing(t *testing.T) {
	for name, test := range map[string]struct {
		perSecond int
		lag       time.Duration
	}{"sparse": {1, 0}, "an hour late": {200, time.Hour}, "both": {1, time.Hour}} {
		s := NewSource(Unheard)
		var last time.Duration
		live(s, 3000, 24*time.Hour, func(now time.Duration) { feed(s, test.perSecond, now-test.lag) }, func(now, promise time.Duration) {
			if promise < last {
				t.Fatalf("%s: at %v the promise went back from %v to %v", name, now, last, promise)
			}
			last = promise
		})
		if last < 10*time.Hour+2900*time.Second {
			t.Errorf("%s: the promise stopped at %v", name, last)
		}
	}
}

func TestAReplayTakesThePromiseBackWhenTheOthersStandStill(t *testing.T) {
	s := NewSource(Unheard)
	var last time.Duration
	live(s, 600, 10*time.Hour, func(now time.Duration) { feed(s, 200, now-5*time.Hour) }, func(_, promise time.Duration) { last = promise })
	if want := 5*time.Hour + 600*time.Second; (last - want).Abs() > time.Minute {
		t.Errorf("it promised %v, want about %v", last, want)
	}
}

func TestABacklogTakesThePromiseBack(t *testing.T) {
	s := NewSource(Unheard)
	live(s, 10, 24*time.Hour, func(time.Duration) {}, func(_, _ time.Duration) {})
	NewPace(rules).Fetched(s, day, true, false)
	if feed(s, 512, time.Hour); s.Tell() != day.Add(time.Hour).UnixMilli() {
		t.Errorf("it promised %v", time.UnixMilli(s.Tell()))
	}
}

func TestARestartDoesNotRepeatAnOldClock(t *testing.T) {
	s := NewSource(Report{Clock: day.UnixMilli(), Seen: day.Add(10 * time.Hour).UnixMilli()})
	live(s, 10, 24*time.Hour, func(time.Duration) {}, func(_, promise time.Duration) {
		if promise < 10*time.Hour {
			t.Errorf("it promised %v", promise)
		}
	})
}

// The others' clock is unknown while one of them is restored. A source that
// stayed behind it afterwards would make them all wait for ever.
func TestAQuietSourceFollowsTheOthersBackAfterAnOpenTransaction(t *testing.T) {
	pace, quiet, now := NewPace(rules), NewSource(Unheard), day
	busy := Report{Clock: day.UnixMilli(), Seen: Unknown}
	fetch := func(other Report, open bool) {
		pace.Update([]Report{other, quiet.Report})
		pace.Aim(quiet, now)
		now = now.Add(time.Second)
		pace.Fetched(quiet, now, false, open)
	}
	fetch(busy, false)
	fetch(busy, false)
	fetch(Unheard, true)
	if fetch(busy, false); quiet.Seen != busy.Clock {
		t.Errorf("it has seen %v, want %v", time.UnixMilli(quiet.Seen), day)
	}
}
