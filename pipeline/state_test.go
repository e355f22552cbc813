package pipeline

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// stateLog stands in for the state topic.
type stateLog struct {
	saves   [][][]byte // the pieces of each Save
	trimmed int        // saves before this one are gone
}

// owner is a judge with its place in a log, and a mark for each Save so far.
type owner struct {
	*judge
	log   *stateLog
	marks map[int]Mark
	next  int
}

func (l *stateLog) open(t testing.TB, c Config) *owner {
	o := &owner{judge: newJudge(t, c), log: l, marks: map[int]Mark{}, next: l.trimmed}
	o.catchUp(t)
	return o
}

func (o *owner) catchUp(t testing.TB) {
	t.Helper()
	for ; o.next < len(o.log.saves); o.next++ {
		for _, piece := range o.log.saves[o.next] {
			if err := o.Restore(piece); err != nil {
				t.Fatal(err)
			}
		}
		o.marks[o.next] = o.Mark()
	}
}

func (o *owner) save(t testing.TB, whole bool) {
	var pieces [][]byte
	o.Save(whole, func(piece []byte) {
		if len(piece) > MaxPiece {
			t.Fatalf("a piece has %d bytes", len(piece))
		}
		pieces = append(pieces, bytes.Clone(piece))
	})
	o.log.saves, o.marks[o.next] = append(o.log.saves, pieces), o.Mark()
	o.next++
}

func (o *owner) trim() {
	for o.log.trimmed < o.next-1 && !o.Needs(o.marks[o.log.trimmed]) {
		o.log.trimmed++
	}
}

func (l *stateLog) size() (n int) {
	for _, piece := range slices.Concat(l.saves[l.trimmed:]...) {
		n += len(piece)
	}
	return n
}

// Late records and strays are included, so even the moment at which each entry
// is forgotten has to be the same.
func TestRestartsMovesAndTrimsChangeNoVerdict(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 3))
			c := randomConfig(r)
			c.Rekeyed = seed%3 == 0
			var log stateLog
			uninterrupted, current, previous := newJudge(t, c), log.open(t, c), log.open(t, c)
			events := randomStream(r, 14_000, []time.Duration{c.Grace, 10 * time.Minute}[seed%2])
			for len(events) > 0 {
				batch := events[:min(len(events), 1+r.IntN(1<<r.IntN(11)))]
				events = events[len(batch):]
				if got, want := current.events(t, batch...), uninterrupted.events(t, batch...); !slices.Equal(got, want) {
					t.Fatalf("verdicts differ with %d records to go", len(events))
				}
				if last := batch[len(batch)-1]; c.Rekeyed && last.user != strayUser {
					current.Follow(last.t - 20*second)
					uninterrupted.Follow(last.t - 20*second)
				}
				current.save(t, r.IntN(40) == 0)
				current.trim()
				switch action := r.IntN(8); {
				case action == 0 && previous.next >= log.trimmed:
					current, previous = previous, current
					current.catchUp(t)
				case action <= 1:
					current, previous = log.open(t, c), current
				}
				for i := range c.Stages {
					if got, want := current.entries(i), uninterrupted.entries(i); got != want {
						t.Fatalf("stage %d holds %d entries, want %d", i, got, want)
					}
				}
			}
		})
	}
}

func TestLogStaysAboutAsLargeAsTheState(t *testing.T) {
	var log stateLog
	o := log.open(t, config(time.Second, dedup(10*time.Second), limit(100, 10*time.Second)))
	for i := range 200 {
		o.events(t, steady(i*500, 500, start+int64(i)*second, second/500)...)
		o.save(t, false)
		o.trim()
	}
	if size, want := int64(log.size()), o.SavedSize(); size > want*5/4 || size < want*3/4 || log.trimmed < 170 {
		t.Errorf("the log has %d bytes after %d trims, for a state of %d", size, log.trimmed, want)
	}
	o.save(t, true)
	if o.trim(); log.trimmed != 200 {
		t.Errorf("a whole save let %d of 200 be trimmed", log.trimmed)
	}
	if o.save(t, false); len(log.saves[201][0]) > 160 {
		t.Errorf("a save of nothing has %d bytes", len(log.saves[201][0]))
	}
}

func TestLargeStateIsCutIntoPieces(t *testing.T) {
	c := config(time.Minute, everyKind(time.Minute)...)
	c.Stages[2].By, c.Stages[2].Max = byID, 1
	var log stateLog
	o, events := log.open(t, c), steady(0, 50_000, start, 1_234_567)
	o.events(t, events...)
	o.save(t, false)
	restored := log.open(t, c)
	if len(log.saves[0]) < 10 {
		t.Fatalf("only %d pieces", len(log.saves[0]))
	}
	for i, want := range o.Stats(nil) {
		got := restored.Stats(nil)[i]
		if got.Bytes = want.Bytes; got != want {
			t.Errorf("stage %d: got %+v, want %+v", i, got, want)
		}
	}
	for stage := range 3 {
		alone := config(time.Minute, c.Stages[stage])
		alone.Stages[0].Max = min(alone.Stages[0].Max, 1)
		for i, v := range log.open(t, alone).events(t, events[:24_000]...) {
			if v.Reason == Accepted && (stage != 2 || events[i].t%(30*second) != 0) {
				t.Fatalf("stage %d has lost record %d", stage, i)
			}
		}
	}
}

func TestChangesOfConfiguration(t *testing.T) {
	counter := Stage{Name: "limit", Kind: RateLimit, Counter: true, Max: 2, Window: time.Minute}
	for _, base := range []Stage{limit(2, time.Minute), counter} {
		for name, test := range map[string]struct {
			change func(*Config, *Stage)
			keeps  bool
		}{
			"max":        {func(_ *Config, s *Stage) { s.Max = 1 }, true},
			"longer":     {func(_ *Config, s *Stage) { s.Window = time.Hour }, true},
			"shorter":    {func(_ *Config, s *Stage) { s.Window = time.Second }, true},
			"overrides":  {func(_ *Config, s *Stage) { s.Overrides = map[string]int{"7": 3} }, true},
			"conditions": {func(_ *Config, s *Stage) { s.When = []Condition{{sel("value.kind"), []string{"0"}}} }, true},
			"shadow":     {func(_ *Config, s *Stage) { s.Shadow = true }, true},
			"grace":      {func(c *Config, _ *Stage) { c.Grace = time.Hour }, true},
			"name":       {func(_ *Config, s *Stage) { s.Name = "other" }, false},
			"algorithm":  {func(_ *Config, s *Stage) { s.Counter = !s.Counter }, false},
			"by":         {func(_ *Config, s *Stage) { s.By = byID }, false},
			"user":       {func(c *Config, _ *Stage) { c.User = sel("value.u or key") }, false},
			"time":       {func(c *Config, _ *Stage) { c.Time = sel("value.t or timestamp") }, false},
		} {
			var log stateLog
			o := log.open(t, config(0, base))
			o.events(t, event{t: start}, event{t: start})
			o.save(t, false)
			c := config(0, base)
			test.change(&c, &c.Stages[0])
			for restart := range 2 { // the second time, from the changed stage's own pieces
				o = log.open(t, c)
				fresh, v := o.Fresh(), o.events(t, event{t: start + 1})[0]
				if kept := v.Reason == RateLimited || v.Shadow != 0; kept != test.keeps || (len(fresh) == 0) != (test.keeps || restart == 1) {
					t.Errorf("%s (counter %t), restart %d: got %+v, fresh %v", name, base.Counter, restart, v, fresh)
				}
				o.save(t, false)
				o.trim()
			}
		}
	}
}

func TestRollingDeployKeepsTheSharedStages(t *testing.T) {
	older, newer := config(0, dedup(time.Hour)), config(0, limit(2, time.Hour), dedup(time.Hour))
	var log stateLog
	a := log.open(t, newer)
	a.events(t, event{id: 1, t: start})
	a.save(t, false)
	b := log.open(t, older)
	if v := b.events(t, event{id: 1, t: start}, event{id: 2, t: start}); v[0].Reason != Duplicate || v[1].Reason != Accepted {
		t.Errorf("the older configuration: %+v", v)
	}
	b.save(t, false)
	a.catchUp(t)
	for _, o := range []*owner{a, log.open(t, newer)} {
		v := o.events(t, event{id: 2, t: start}, event{id: 3, t: start}, event{id: 4, t: start})
		if v[0].Reason != Duplicate || v[1].Reason != Accepted || v[2].Reason != RateLimited {
			t.Errorf("the newer configuration: %+v", v)
		}
	}
}

// Entries forgotten in memory may still be needed from the log until the save that says so.
func TestNeedsGoesByWhatIsSaved(t *testing.T) {
	var log stateLog
	o := log.open(t, config(0, dedup(time.Second)))
	o.events(t, steady(0, 100, start, second)...)
	o.save(t, false)
	if o.events(t, steady(100, 10_000, start, second)...); !o.Needs(o.marks[0]) {
		t.Error("not needed before the save")
	}
	if o.save(t, false); o.Needs(o.marks[0]) || o.Needs(Mark{}) {
		t.Error("still needed after the save")
	}
}

func FuzzRestore(f *testing.F) {
	c := config(time.Second, everyKind(2*time.Second)...)
	var log stateLog
	o := log.open(f, c)
	for i := range 3 {
		o.events(f, steady(i*10, 6, start+int64(i)*second, second/7)...)
		o.Follow(start + int64(i)*second)
		o.save(f, false)
	}
	f.Add(log.saves[0][0], log.saves[1][0])
	f.Add(log.saves[1][0], log.saves[2][0])
	f.Fuzz(func(t *testing.T, first, next []byte) {
		j := newJudge(t, c)
		if j.Restore(first) != nil || j.Restore(next) != nil {
			return
		}
		// Whatever was taken in must be fit to use, and to save and restore again.
		for i := range int64(8) {
			j.events(t, steady(0, 3, start, second)...)
			j.Follow(start + i*day)
		}
		j.Stats(nil)
		again := newJudge(t, c)
		j.Save(true, func(piece []byte) {
			if err := again.Restore(piece); err != nil {
				t.Fatal(err)
			}
		})
		j.Shrink(0)
	})
}

func TestPieceCutShortIsRefused(t *testing.T) {
	c := config(0, dedup(time.Hour))
	var log stateLog
	o := log.open(t, c)
	o.events(t, steady(0, 20, start, second)...)
	o.save(t, false)
	piece, taken := log.saves[0][0], 0
	for n := range len(piece) {
		if newJudge(t, c).Restore(piece[:n]) == nil {
			taken++
		}
	}
	if taken != 1 { // the one cut that leaves a piece with no stages
		t.Errorf("%d cuts were taken", taken)
	}
}
