package pipeline

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

const (
	second = int64(time.Second)
	day    = 86400 * second
	start  = 1_700_000_000 * second
)

// wall is long after the test streams, as it is for a backlog.
var wall = time.Unix(0, start+400*day)

func sel(text string) selector.Selector {
	s, err := selector.Parse(text)
	if err != nil {
		panic(err)
	}
	return s
}

var byID = []selector.Selector{sel("value.id")}

func config(grace time.Duration, stages ...Stage) Config {
	return Config{User: sel("value.u"), Time: sel("value.t"), Grace: grace, Stages: stages}
}

func dedup(window time.Duration) Stage {
	return Stage{Name: "dedup", Kind: Dedup, Window: window, By: byID}
}

func limit(max int, window time.Duration) Stage {
	return Stage{Name: "limit", Kind: RateLimit, Window: window, Max: max}
}

type event struct {
	user, id, kind int
	t              int64
}

func (e event) record() Record {
	at := time.Unix(0, e.t).UTC().Format(time.RFC3339Nano)
	return Record{Value: fmt.Appendf(nil, `{"u":%d,"id":%d,"kind":%d,"t":%q}`, e.user, e.id, e.kind, at)}
}

// judge is a partition with a worker of its own.
type judge struct {
	*Partition
	worker *Worker
	wall   time.Time
}

func newJudge(t testing.TB, c Config) *judge {
	t.Helper()
	p, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	return &judge{p.NewPartition(), p.NewWorker(), wall}
}

func (j *judge) records(t testing.TB, records ...Record) []Verdict {
	t.Helper()
	verdicts := make([]Verdict, len(records))
	if n, err := j.worker.Judge(j.Partition, records, nil, j.wall, verdicts); err != nil || n != len(records) {
		t.Fatalf("judged %d of %d: %v", n, len(records), err)
	}
	return verdicts
}

func (j *judge) events(t testing.TB, events ...event) []Verdict {
	t.Helper()
	records := make([]Record, len(events))
	for i, e := range events {
		records[i] = e.record()
	}
	return j.records(t, records...)
}

// model is a judge that never forgets, written as the rules are stated.
type model struct {
	stages []Stage
	times  map[modelKey][]int64
}

type modelKey struct{ stage, user, id int }

func newModel(c Config) *model { return &model{c.Stages, map[modelKey][]int64{}} }

func drops(s Stage, max int, times []int64, t int64) bool {
	window := int64(s.Window)
	if s.Counter {
		var current, previous int64
		for _, old := range times {
			switch old / window {
			case t / window:
				current++
			case t/window - 1:
				previous++
			}
		}
		return current*window+previous*(window-t%window) >= int64(max)*window
	}
	near := []int64{t}
	for _, old := range times {
		if old > t-window && old < t+window {
			near = append(near, old)
		}
	}
	slices.Sort(near)
	for i := 0; i+max < len(near); i++ {
		if near[i+max]-near[i] < window {
			return true
		}
	}
	return false
}

func matches(conditions []Condition, e event) bool {
	return !slices.ContainsFunc(conditions, func(c Condition) bool { return !slices.Contains(c.Values, fmt.Sprint(e.kind)) })
}

func (m *model) ask(i int, e event) (key modelKey, max int, applies bool) {
	s := m.stages[i]
	key, max = modelKey{stage: i, user: e.user}, s.Max
	if len(s.By) > 0 {
		key.id = e.id
	}
	if s.Kind == Dedup {
		max = 1
	} else if override, ok := s.Overrides[fmt.Sprint(e.user)]; ok {
		max = override
	}
	return key, max, max != Unlimited && matches(s.When, e) && (len(s.Unless) == 0 || !matches(s.Unless, e))
}

func (m *model) judge(e event) Verdict {
	v := Verdict{Stage: -1}
	var passed []modelKey
	for i, s := range m.stages {
		key, max, applies := m.ask(i, e)
		if !applies {
			continue
		}
		if s.Kind == CountUnique || !drops(s, max, m.times[key], e.t) {
			passed = append(passed, key)
			continue
		}
		if s.Refresh {
			m.times[key] = append(m.times[key], e.t)
		}
		if !s.Shadow {
			return Verdict{Reason: map[Kind]Reason{Dedup: Duplicate, RateLimit: RateLimited}[s.Kind], Stage: i}
		}
		v.Shadow |= 1 << i
	}
	for _, key := range passed {
		m.times[key] = append(m.times[key], e.t)
	}
	return v
}

// check holds a verdict against the model's.
func (m *model) check(t *testing.T, n int, e event, got Verdict) {
	t.Helper()
	want := m.judge(e)
	if got.Reason != want.Reason || got.Stage != want.Stage || got.Shadow != want.Shadow {
		t.Fatalf("record %d %+v: got %+v, want %+v", n, e, got, want)
	}
	if got.Reason != RateLimited {
		return
	}
	s := m.stages[got.Stage]
	key, max, _ := m.ask(got.Stage, e)
	if max == 0 && got.RetryAfter < 0 {
		return
	}
	wait := int64(got.RetryAfter)
	if wait <= 0 || drops(s, max, m.times[key], e.t+wait) && !s.Counter {
		t.Fatalf("record %d %+v would not pass after %v", n, e, got.RetryAfter)
	}
	for _, sooner := range []int64{wait - 1, wait / 2} {
		if !drops(s, max, m.times[key], e.t+sooner) {
			t.Fatalf("record %d %+v would pass after %d, before %d", n, e, sooner, wait)
		}
	}
}

// randomConfig draws stages with every option, on windows of a few seconds.
func randomConfig(r *rand.Rand) Config {
	c := config(time.Duration(r.IntN(5)) * time.Second)
	for i := range 1 + r.IntN(4) {
		s := Stage{Name: fmt.Sprint("s", i), Kind: Kind(r.IntN(5) % 3), Window: time.Duration(1+r.IntN(8)) * time.Second}
		s.Shadow = r.IntN(5) == 0
		switch s.Kind {
		case Dedup:
			s.Refresh = r.IntN(3) == 0
		case RateLimit:
			s.Max, s.Counter = 1+r.IntN(6), r.IntN(3) == 0
			s.Overrides = map[string]int{"1": 0, "2": Unlimited, "3": 9}
		}
		if s.Kind != CountUnique && r.IntN(3) < 2-int(s.Kind) {
			s.By = byID
		}
		if r.IntN(4) == 0 {
			s.When = []Condition{{sel("value.kind"), []string{"0", "1", "2"}}}
		}
		if r.IntN(4) == 0 {
			s.Unless = []Condition{{sel("value.kind"), []string{"1", "2"}}, {sel("value.kind"), []string{"2", "3"}}}
		}
		c.Stages = append(c.Stages, s)
	}
	return c
}

// strayUser sends the stray times. Its own verdicts may differ from the model's.
const strayUser = -1

// randomStream draws events on a coarse grid, so that equal times and exact
// boundaries are common. They are up to disorder behind, and up to 100 in any
// 1,000 are strays, scattered or in a run.
func randomStream(r *rand.Rand, n int, disorder time.Duration) []event {
	const grid = second / 4
	users, perStep := 4+r.IntN(60), []int{1, 4, 40}[r.IntN(3)]
	stride := []int64{1, 1, 1, 500}[r.IntN(4)] // a slow partition has long gaps
	strays := []func(int) bool{
		func(int) bool { return false },
		func(i int) bool { return i%10 == 0 },
		func(i int) bool { return i%1000 < 100 },
	}[r.IntN(3)]
	events, now := make([]event, n), start
	for i := range events {
		if r.IntN(perStep) == 0 {
			now += grid * (1 + (stride-1)*int64(r.IntN(8)/7))
		}
		e := event{r.IntN(users), i/50 + r.IntN(4), r.IntN(4), now - grid*r.Int64N(int64(disorder)/grid+1)}
		if strays(i) {
			e.user, e.id, e.t = strayUser, i, []int64{now + day, 4070908800 * second, 0, now / 1000}[i/1000%4]
		}
		events[i] = e
	}
	return events
}

func TestVerdictsAreThoseOfAJudgeThatNeverForgets(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			c := randomConfig(r)
			disorder := c.Grace
			if c.KeepAll = seed%5 == 0; c.KeepAll {
				disorder = time.Minute
			}
			j, m := newJudge(t, c), newModel(c)
			events := randomStream(r, 9000, disorder)
			for i, v := range j.events(t, events...) {
				if events[i].user == strayUser {
					continue
				}
				if m.check(t, i, events[i], v); v.Late && !c.KeepAll {
					t.Fatalf("record %d is late", i)
				}
			}
		})
	}
}

func TestLateRecordsAreNeverDroppedWithoutCause(t *testing.T) {
	c := config(time.Second, dedup(5*time.Second), limit(3, 2*time.Second))
	j, m := newJudge(t, c), newModel(c)
	r := rand.New(rand.NewPCG(1, 1))
	late := 0
	for i := range 20_000 {
		e := event{user: r.IntN(8), id: r.IntN(10), t: start + int64(i-r.IntN(8)/7*r.IntN(i+1))*second/10}
		v := j.events(t, e)[0]
		for s, stage := range c.Stages {
			key, max, _ := m.ask(s, e)
			if v.Stage == s && !drops(stage, max, m.times[key], e.t) {
				t.Fatalf("record %d: %+v", i, v)
			}
			if v.Reason == Accepted {
				m.times[key] = append(m.times[key], e.t)
			}
		}
		if clock, _ := j.Clock(); v.Late {
			if late++; clock.UnixNano()-e.t <= second {
				t.Fatalf("record %d is late, though the clock is %v", i, clock)
			}
		}
	}
	if late < 2000 {
		t.Errorf("only %d records were late", late)
	}
}
