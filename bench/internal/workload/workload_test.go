package workload

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
)

var end = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestGeneratedEventsAreAsDescribed(t *testing.T) {
	const n = 50_000
	for name, size := range map[string]int{First: 200, "large": 2000} {
		w, err := Named(name)
		if err != nil {
			t.Fatal(err)
		}
		model := NewModel(w.Rules, n)
		var tally Tally
		bytes := 0
		for e := range w.Events(n, end) {
			if !json.Valid(e.Value) || e.Time >= end.UnixMilli() {
				t.Fatalf("%s: bad event %s", name, e.Value)
			}
			tally[model.Judge(e)].Add(e.User, e.Value)
			bytes += len(e.Value)
		}
		if mean := bytes / n; mean < size*9/10 || mean > size*11/10 {
			t.Errorf("%s: events have %d bytes, want about %d", name, mean, size)
		}
		if repeats := tally[Duplicate].Count; repeats < n*9/100 || repeats > n*11/100 || tally[RateLimited].Count == 0 {
			t.Errorf("%s: verdicts are %v, want a tenth repeats and some floods", name, tally)
		}
	}
}

func TestModelBoundaries(t *testing.T) {
	model := NewModel(Rules{DedupWindow: 20 * time.Millisecond, LimitWindow: 10 * time.Millisecond, LimitMax: 2}, 0)
	for _, step := range []struct {
		id   string
		time int64
		want Verdict
	}{
		{"a", 1, Accepted}, {"a", 2, Duplicate}, {"b", 5, Accepted}, {"c", 10, RateLimited},
		{"c", 11, Accepted}, {"a", 20, Duplicate}, {"a", 21, Accepted},
	} {
		if got := model.Judge(&Event{User: []byte("u"), ID: []byte(step.id), Time: step.time}); got != step.want {
			t.Errorf("%s at %d: got verdict %d, want %d", step.id, step.time, got, step.want)
		}
	}
}

func TestFileRepeatsWithShiftedTimesAndFreshNames(t *testing.T) {
	const file = "\uFEFF" + `{"t":1999,"u":"b","i":7,"x":[1]}` + "\r\n\n" + `{"i":"p","u":"a","t":"1970-01-01T00:00:01Z"}`
	w, err := Workload{}.WithFile(strings.NewReader(file), "u", "i", "t")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for e := range w.Events(3, end) {
		got = append(got, string(e.Value))
	}
	want := []string{
		`{"i":"p-0","u":"a-0","t":"2025-12-31T23:59:58.000Z"}`,
		`{"t":"2025-12-31T23:59:58.999Z","u":"b-0","i":"7-0","x":[1]}`,
		`{"i":"p-1","u":"a-1","t":"2025-12-31T23:59:59.000Z"}`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := w.WithFile(strings.NewReader(file), "user", "i", "t"); err == nil || !strings.Contains(err.Error(), `line 1: "user"`) {
		t.Errorf("a missing field gave %v", err)
	}
}
