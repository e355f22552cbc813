package rekey

import (
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

var (
	day   = time.Date(2024, 5, 1, 0, 0, 0, 0, time.UTC)
	rules = pipeline.Config{Grace: time.Minute, Stages: []pipeline.Stage{{Window: time.Minute}}}
)

func feed(s *Source, records int, at time.Duration) {
	for range records {
		s.Observe(day.Add(at).UnixNano(), day.AddDate(1, 0, 0).UnixNano())
	}
}

func TestASourceWaitsOnlyWhenFarAheadInTimeAndRecords(t *testing.T) {
	pace, fast, slow := NewPace(rules), NewSource(Unheard), NewSource(Unheard)
	waits := func() bool {
		pace.Update([]Report{fast.Report, slow.Report})
		if pace.MustWait(slow) {
			t.Fatal("the slowest source waits")
		}
		return pace.MustWait(fast)
	}
	feed(slow, allowance, 0)
	if feed(fast, allowance/4, 5*time.Hour); waits() {
		t.Error("it waits within its allowance")
	}
	if feed(fast, allowance/2, 5*time.Hour); !waits() {
		t.Error("it runs on past its allowance")
	}
	feed(fast, allowance, 5*time.Hour)
	if slow.Behind = false; !waits() {
		t.Error("it runs on past an idle source that nobody reads")
	}
	pace.Aim(slow, day)
	if pace.Fetched(slow, day.Add(time.Second), false, true); waits() {
		t.Error("it waits for a source that keeps up")
	}
	slow.Behind = true
	if feed(slow, steadyReadings*512, 5*time.Hour-time.Minute); waits() {
		t.Error("it waits within its lead")
	}
}

func TestADrainedSourcePromisesOnlyWhatOthersHadBeforeItWasAsked(t *testing.T) {
	pace, idle, busy := NewPace(rules), NewSource(Report{Clock: Unknown, Seen: Unknown}), NewSource(Unheard)
	promise := func(asked time.Duration, open bool) int64 {
		pace.Update([]Report{idle.Report, busy.Report})
		pace.Aim(idle, day)
		pace.Fetched(idle, day.Add(asked), false, open)
		return idle.Tell()
	}
	feed(busy, 512, time.Hour)
	if got := promise(time.Second, true); got != Unknown {
		t.Errorf("it promised %d past an open transaction", got)
	}
	if got := promise(-time.Second, false); got != Unknown {
		t.Errorf("it promised %d on a fetch from before the clock was seen", got)
	}
	feed(busy, steadyReadings*512, 2*time.Hour)
	if got, want := promise(time.Second, false), day.Add(time.Hour).UnixMilli(); got != want {
		t.Errorf("it promised %d, want %d", got, want)
	}
}

func TestARunOfStraysMovesNoPromise(t *testing.T) {
	s := NewSource(Unheard)
	feed(s, 512, 0)
	if feed(s, (steadyReadings-1)*512, 24*time.Hour); s.Tell() != day.UnixMilli() {
		t.Errorf("it promised %v", time.UnixMilli(s.Tell()))
	}
}

func TestWindowsFollowOnlyOnceEverySourceIsHeard(t *testing.T) {
	var clocks Clocks
	tell := func(sources int, promises ...Promise) (int64, bool) {
		r := Marker(sources, promises, day)
		_, marker, err := Unwrap(&r)
		if err != nil || clocks.Apply(marker) != nil {
			t.Fatal("the marker is unreadable")
		}
		return clocks.Slowest()
	}
	if _, known := tell(2, Promise{1, 900}); known {
		t.Error("one of two sources sets the clock")
	}
	if slowest, known := tell(2, Promise{0, 700}); !known || slowest != 700e6 {
		t.Errorf("got %d, %v", slowest, known)
	}
	if _, known := tell(3, Promise{0, 800}); known {
		t.Error("a new source does not hold the clock")
	}
}
