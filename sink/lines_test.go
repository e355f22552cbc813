package sink

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

func TestLinesWritesVerdictsAsJSON(t *testing.T) {
	key, err := selector.Parse("key")
	if err != nil {
		t.Fatal(err)
	}
	p, err := pipeline.New(pipeline.Config{User: key, Time: key, Stages: []pipeline.Stage{
		{Name: `a"`, Window: time.Second}, {Name: "b", Kind: pipeline.RateLimit, Window: time.Second},
	}})
	if err != nil {
		t.Fatal(err)
	}
	type object = map[string]any
	for _, c := range []struct {
		verdict pipeline.Verdict
		want    object
	}{
		{pipeline.Verdict{Stage: -1}, object{"verdict": "accepted"}},
		{pipeline.Verdict{Stage: -1, Shadow: 3}, object{"verdict": "accepted", "shadow": []any{`a"`, "b"}}},
		{pipeline.Verdict{Stage: -1, Invalid: true}, object{"verdict": "accepted", "invalid": true, "detail": "why\n"}},
		{pipeline.Verdict{Reason: pipeline.Duplicate}, object{"verdict": "duplicate", "stage": `a"`, "detail": "why\n"}},
		{
			pipeline.Verdict{Reason: pipeline.RateLimited, Stage: 1, RetryAfter: time.Millisecond + 1},
			object{"verdict": "rate_limited", "stage": "b", "detail": "why\n", "retry_after_ms": 2.0},
		},
		{
			pipeline.Verdict{Reason: pipeline.RateLimited, Stage: 1, RetryAfter: -1},
			object{"verdict": "rate_limited", "stage": "b", "detail": "why\n"},
		},
	} {
		var out strings.Builder
		err := NewLines(p, LineWriters{Verdicts: &out}).Write(`C:\in`, []Line{{Number: 7, Fault: "why\n"}}, []pipeline.Verdict{c.verdict})
		if err != nil {
			t.Fatal(err)
		}
		var got object
		c.want["file"], c.want["line"] = `C:\in`, 7.0
		if err := json.Unmarshal([]byte(out.String()), &got); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("got %s (%v), want %v", out.String(), err, c.want)
		}
	}
}
