package pipeline

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

func values(texts ...string) (records []Record) {
	for _, text := range texts {
		records = append(records, Record{Value: []byte(text)})
	}
	return records
}

func TestDetails(t *testing.T) {
	flood := limit(1, 90*time.Second)
	flood.Overrides = map[string]int{"blocked": 0}
	j := newJudge(t, config(0, dedup(24*time.Hour), flood))
	for _, test := range []struct {
		value  string
		reason Reason
		detail string
	}{
		{`{"u":"ab","id":"c","t":10.5}`, Accepted, ""},
		{`{"u":"a","id":"bc","t":10.5}`, Accepted, ""},
		{`{"u":"ab","id":"c","t":11}`, Duplicate, "a copy dated 1970-01-01T00:00:10.5Z was already accepted, less than 24h apart"},
		{`{"u":"ab","id":"d","t":11}`, RateLimited, "the limit of 1 per 1m30s was reached"},
		{`{"u":"blocked","id":"d","t":11}`, RateLimited, "the limit is 0, which blocks every record"},
		{`{"id":"d","t":11}`, Invalid, "value.u (the user) is missing"},
		{`{"u":"x","id":"d"}`, Invalid, "value.t (the time) is missing"},
		{`{"u":"x","t":11}`, Invalid, "value.id (part of the key of stage dedup) is missing"},
		{`{"u":"x","id":"d","t":"soon"}`, Invalid, `value.t (the time) cannot be read: "soon" is `},
		{`{"u":"x",`, Invalid, "value.u (the user) cannot be read: the value is "},
		{`{"u":"x","id":"d","t":11}`, Accepted, ""}, // the invalid ones left no trace
	} {
		v := j.records(t, values(test.value)...)[0]
		detail := string(j.pipeline.AppendDetail(nil, &v))
		if v.Reason != test.reason || !strings.HasPrefix(detail, test.detail) || (detail == "") != (test.detail == "") {
			t.Errorf("%s: got %v, %q", test.value, v.Reason, detail)
		}
	}
	if names := string(j.pipeline.AppendShadow(nil, 3)); names != "dedup,limit" {
		t.Errorf("shadow names: %q", names)
	}
}

func TestSkippedStageNeedsNoFields(t *testing.T) {
	conditional, exempting := dedup(time.Hour), limit(1, time.Hour)
	conditional.When = []Condition{{sel("value.kind"), []string{"post"}}}
	exempting.By, exempting.Overrides = byID, map[string]int{"probe": Unlimited}
	v := newJudge(t, config(0, conditional, exempting)).records(t, values(`{"u":"probe","t":1}`, `{"u":"probe","t":1,"kind":"post"}`)...)
	if v[0].Reason != Accepted || v[1].Reason != Invalid {
		t.Errorf("got %+v", v)
	}
}

func TestTombstonesAndInvalidRecords(t *testing.T) {
	keyed, keyless := Record{Key: []byte("a")}, Record{}
	for name, test := range map[string]struct {
		change func(*Config)
		want   []Reason
	}{
		"default":        {func(*Config) {}, []Reason{Accepted, Accepted, Accepted}},
		"judged":         {func(c *Config) { c.JudgeTombstones = true }, []Reason{Accepted, RateLimited, Invalid}},
		"re-keyed":       {func(c *Config) { c.Rekeyed = true }, []Reason{Accepted, Accepted, Invalid}},
		"accept invalid": {func(c *Config) { c.Rekeyed, c.AcceptInvalid = true, true }, []Reason{Accepted, Accepted, Accepted}},
	} {
		c := Config{User: sel("key"), Time: sel("timestamp"), Stages: []Stage{limit(1, time.Hour)}}
		test.change(&c)
		j := newJudge(t, c)
		for i, v := range j.records(t, keyed, keyed, keyless) {
			if v.Reason != test.want[i] || v.Invalid != (i == 2 && name != "default") {
				t.Errorf("%s, record %d: got %+v", name, i, v)
			}
		}
		if string(j.worker.User(1)) != "a" || j.worker.User(2) != nil {
			t.Errorf("%s: users %q and %q", name, j.worker.User(1), j.worker.User(2))
		}
	}
}

func TestUnwritableRecordIsNotRemembered(t *testing.T) {
	j, r := newJudge(t, config(0, dedup(time.Hour))), event{t: start}.record()
	verdicts := make([]Verdict, 4)
	if _, err := j.worker.Judge(j.Partition, []Record{r, r, r, {}}, []bool{true, false, true, true}, wall, verdicts); err != nil {
		t.Fatal(err)
	}
	for i, want := range []Reason{Unwritable, Accepted, Duplicate, Unwritable} {
		if verdicts[i].Reason != want {
			t.Errorf("record %d: got %v, want %v", i, verdicts[i].Reason, want)
		}
	}
}

// flaky is JSON whose registry cannot answer for the payload "wait".
type flaky struct{ selector.Decoder }

func (flaky) NewDecoder(root *selector.Node) selector.Decoder {
	return flaky{selector.NewJSONDecoder(root)}
}

func (f flaky) Decode(payload []byte, into *selector.Picks) error {
	if string(payload) == "wait" {
		return selector.ErrUnavailable
	}
	return f.Decoder.Decode(payload, into)
}

func TestJudgeStopsAtARecordThatCannotBeReadYet(t *testing.T) {
	c := config(0, dedup(time.Hour))
	c.ValueFormat = flaky{}
	j := newJudge(t, c)
	var records []Record
	for _, e := range steady(0, 100, start, 1) {
		records = append(records, e.record())
	}
	records[70].Value = []byte("wait")
	n, err := j.worker.Judge(j.Partition, records, nil, wall, make([]Verdict, 100))
	if n != 70 || !errors.Is(err, selector.ErrUnavailable) || j.entries(0) != 70 {
		t.Errorf("judged %d and remembered %d: %v", n, j.entries(0), err)
	}
	if _, _, _, err := j.worker.Identify(&records[70]); !errors.Is(err, selector.ErrUnavailable) {
		t.Errorf("Identify: %v", err)
	}
	if user, at, timed, err := j.worker.Identify(&records[3]); string(user) != "3" || at != start+3 || !timed || err != nil {
		t.Errorf("Identify: %q, %d, %t, %v", user, at, timed, err)
	}
	if user, _, timed, err := j.worker.Identify(&values("{")[0]); user != nil || timed || err != nil {
		t.Errorf("Identify: %q, %t, %v", user, timed, err)
	}
}

func TestExplain(t *testing.T) {
	j := newJudge(t, config(0, dedup(time.Hour), limit(2, 10*time.Second),
		Stage{Name: "once", Kind: Dedup, Window: time.Minute, Shadow: true},
		Stage{Name: "counter", Kind: RateLimit, Counter: true, Max: 5, Window: time.Hour},
		Stage{Name: "exempt", Kind: RateLimit, Max: 5, Window: time.Hour, Overrides: map[string]int{"7": Unlimited}},
		Stage{Name: "unique", Kind: CountUnique, Window: time.Hour}))
	j.events(t, event{user: 7, id: 1, t: start}, event{user: 7, id: 2, t: start + 3*second})
	want := []Standing{
		{Stage: "dedup", Max: 1, PerKey: true},
		{Stage: "limit", Max: 2, Used: 2, Newest: time.Unix(0, start+3*second).UTC(), RetryAfter: 6 * time.Second},
		{Stage: "once", Max: 1, Used: 1, Newest: time.Unix(0, start).UTC(), RetryAfter: 56 * time.Second},
		{Stage: "counter", Max: 5, Used: 2},
		{Stage: "exempt", Max: Unlimited},
	}
	if got := j.Explain([]byte("7"), time.Unix(0, start+4*second)); !slices.Equal(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestCountUniqueAgainstNaiveModel(t *testing.T) {
	const window = 5 * second
	for seed := range uint64(8) {
		r := rand.New(rand.NewPCG(seed, 4))
		c := config(time.Minute, dedup(time.Second), Stage{Name: "unique", Kind: CountUnique, Window: time.Duration(window)})
		var log stateLog
		o, latest, peak := log.open(t, c), map[int]int64{}, 0
		var now int64
		for i := range 3000 {
			e := event{user: r.IntN(200), id: r.IntN(2), t: max(now, start) + r.Int64N(3)*second/10}
			if seed%2 == 0 && r.IntN(4) == 0 {
				e.t -= r.Int64N(2 * window)
			} else if seed%2 == 1 && r.IntN(100) == 0 {
				e.t += 3 * window // a quiet spell
			}
			if now = max(now, e.t); o.events(t, e)[0].Reason == Accepted {
				latest[e.user] = max(latest[e.user], e.t)
			}
			count := 0
			for _, at := range latest {
				if now-at < window {
					count++
				}
			}
			peak = max(peak, count)
			if i%700 == 699 {
				o.save(t, false)
				o = log.open(t, c)
			}
			if got := o.Stats(nil)[1].Unique; got != int64(count) {
				t.Fatalf("seed %d, record %d: got %d, want %d", seed, i, got, count)
			}
			if i%50 != 49 {
				continue // a recount sorts everything
			}
			got, want := usersOf(o.Partition, 1), users{count, count, peak}
			if seed%2 == 0 {
				got.peak = min(got.peak, peak) // a late record also raises the count of the time that it is dated
			}
			if got != want {
				t.Fatalf("seed %d, record %d: got %+v, want %+v", seed, i, got, want)
			}
		}
	}
}

func TestCountUniqueOutlastsStrays(t *testing.T) {
	j := newJudge(t, config(time.Second, Stage{Name: "unique", Kind: CountUnique, Window: time.Minute}))
	j.events(t, event{t: start + day})
	j.events(t, steady(0, 1000, start, second/100)...)
	for _, stray := range []int64{start + day, 0, start + 9000*day} {
		j.events(t, steady(0, 100, stray, 0)...)
		j.events(t, event{t: start + 10*second})
		if got := j.Stats(nil)[0].Unique; got < 999 || got > 1000 {
			t.Errorf("after strays at %d: %d users", stray, got)
		}
		j.events(t, steady(0, 900, start+10*second, 0)...) // strays may be a tenth of the records
	}
}

func TestBadConfigurationsAreRefused(t *testing.T) {
	for want, c := range map[string]Config{
		"selectors":        {},
		"grace":            config(-1),
		"more than the 64": config(0, make([]Stage, 65)...),
		"two stages":       config(0, dedup(1), dedup(1)),
		"name":             config(0, Stage{Window: 1}),
		"window":           config(0, dedup(0)),
		"max":              config(0, limit(-1, 1)),
		"override":         config(0, Stage{Name: "a", Kind: RateLimit, Window: 1, Overrides: map[string]int{"a": -2}}),
		"only rate_limit":  config(0, Stage{Name: "a", Window: 1, Counter: true}),
		"only dedup":       config(0, Stage{Name: "a", Kind: RateLimit, Window: 1, Refresh: true}),
	} {
		if _, err := New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
}

func TestJudgingAllocatesNothingPerRecord(t *testing.T) {
	j := newJudge(t, config(0, dedup(time.Second), limit(1, time.Second)))
	var records []Record
	for i := range 60_000 {
		records = append(records, event{user: i % 50, id: i / 500, t: start + int64(i)*second/1000}.record())
	}
	verdicts, detail := make([]Verdict, 1000), make([]byte, 0, 200)
	batch := func() {
		n, _ := j.worker.Judge(j.Partition, records[:1000], nil, wall, verdicts)
		for i := range n {
			detail = j.pipeline.AppendDetail(detail[:0], &verdicts[i])
		}
		records = records[n:]
	}
	for range 30 {
		batch()
	}
	if allocs := testing.AllocsPerRun(20, batch); allocs > 10 {
		t.Errorf("%v allocations for 1,000 records", allocs)
	}
}

// The table in docs/rules.md.
func TestWorkedExample(t *testing.T) {
	j := newJudge(t, config(0, limit(2, 10*time.Second)))
	for _, row := range [][2]int64{{1, 0}, {5, 0}, {8, 3}, {11, 0}, {14, 1}, {3, 12}} {
		v := j.events(t, event{t: row[0] * second})[0]
		if int64(v.RetryAfter) != row[1]*second || (v.Reason == Accepted) != (row[1] == 0) {
			t.Errorf("at %d: got %+v", row[0], v)
		}
	}
}
