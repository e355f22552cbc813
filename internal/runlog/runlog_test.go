package runlog

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

func TestReports(t *testing.T) {
	var out strings.Builder
	l, start := New(nil, slog.New(slog.NewTextHandler(&out, nil))), time.Now()
	for _, step := range []struct {
		second, accepted, invalid int64 // totals
		want                      []string
	}{
		{second: 1},
		{2, 9, 1, []string{"msg=judged accepted=9 duplicate=0 rate_limited=0 invalid=1 unwritable=0 shadow_marks=3 late=0"}},
		{second: 61, accepted: 10, invalid: 5},
		{62, 10, 9, []string{"accepted=1 duplicate=0 rate_limited=0 invalid=8 unwritable=0 shadow_marks=0", `invalid=8 of=9 source=in/0/7 detail="no\nuser"`}},
		{second: 600, accepted: 10, invalid: 9},
		{601, 11, 9, []string{"accepted=1 "}},
	} {
		out.Reset()
		tally := consumer.Tally{Tally: pipeline.Tally{Invalid: step.invalid, Stages: []pipeline.StageTally{{Shadowed: 3}}}}
		tally.Records[pipeline.Accepted], tally.Records[pipeline.Invalid] = step.accepted, step.invalid
		l.Observe(consumer.Commit{Drops: []consumer.Drop{{Reason: pipeline.Duplicate}, {Reason: pipeline.Invalid, Source: "in/0/7", Detail: "no\nuser"}}})
		l.look(start.Add(time.Duration(step.second)*time.Second), tally)
		ok := strings.Count(out.String(), "\n") == len(step.want)
		for _, want := range step.want {
			ok = ok && strings.Contains(out.String(), want)
		}
		if !ok {
			t.Errorf("at second %d, want %q; got:\n%s", step.second, step.want, &out)
		}
	}
}
