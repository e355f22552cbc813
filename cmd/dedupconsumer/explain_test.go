package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestExplain(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		g := newGroup(t, 3, settings)
		g.do("explain", "ada").says(t, exitFailed, "has not run")
		// One user in each partition, whatever a partitioner would have chosen.
		g.Produce(t, slices.Concat(g.events(2, "ada", "1", "1", "2", "3", "4"), g.events(1, "bob", "1"), g.events(0, "vip", "1", "2"))...)
		running := g.start().awaitVerdicts(8)

		g.do("explain", "ada").says(t, exitDone, "flood rate_limit 3/1h 3 of 3 used", "the next passes in 59m", "1 for each value.id", "Rejects: 2",
			"duplicate retries "+g.input+"/2/1 a copy dated", "rate_limited flood "+g.input+"/2/4 the limit of 3 per 1h was reached")
		for user, want := range map[string]string{
			"bob": "1 of 3 used", "vip": "2 of 50 used", "nobody": "0 of 3 used", "probe": "exempt", "spammer": "blocked",
		} {
			g.do("explain", user).says(t, exitDone, want, "Rejects: 0")
		}
		g.do("explain", "ada", "--at", "2h").says(t, exitDone, "0 of 3 used")
		g.do("explain", "ada", "--time", "value.other").says(t, exitDone, "no state for this stage")
		if status := running.Status(); status.Aborts > 0 || status.Rebalances > 1 {
			t.Errorf("the group was disturbed: %+v", status)
		}

		running.stop()
		g.do("reset", "--to", "latest").says(t, exitDone, "are cleared")
		g.do("explain", "ada").says(t, exitDone, "0 of 3 used", "Rejects: 2")
	})
}

func TestExplainWhileTheLogGrows(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1, inPlace)
	g.Produce(t, g.events(0, "ada", "1", "2")...)
	g.start().awaitVerdicts(2)
	client := g.Client(t)
	for round := range 10 {
		for i := range 200 {
			client.Produce(t.Context(), g.event(0, fmt.Sprint(round, "-", i), "1", time.Now()), nil)
		}
		g.do("explain", "ada").says(t, exitDone, "2 of 3 used")
	}
	g.must(client.Flush(t.Context()))
}

func TestExplainABacklogAndASplitUser(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 2, inPlace)
	records := slices.Concat(g.events(0, "split", "1"), g.events(1, "split", "2"))
	yesterday := time.Now().Add(-24 * time.Hour)
	for i := range 50 {
		records = append(records, g.event(0, "ada", fmt.Sprint(i), yesterday.Add(time.Duration(i)*time.Second)))
	}
	g.judge(records...)

	g.do("explain", "split").says(t, exitDone, "in "+g.input+"/0", "in "+g.input+"/1", "each of 2 partitions")
	got := g.do("explain", "ada", "--last", "2")
	got.says(t, exitDone, "0 of 3 used", "(their latest reject)", "3 of 3 used", "Rejects: 47", "/0/49 the", "/0/50 the")
	if strings.Contains(got.stdout, "/0/48 ") || strings.Contains(got.stdout, "--scan") {
		t.Errorf("too much is listed:\n%s", got.stdout)
	}
	g.do("explain", "ada", "--scan", "10").says(t, exitDone, "among the last", "a --scan above 10")

	g.Produce(t, &kgo.Record{Topic: g.name + ".state", Value: []byte("junk")})
	g.do("explain", "ada").says(t, exitFailed, "Rejects: 47", "damaged")
}

func TestExplainEscapesText(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1, "event: {user: key}\n"+twoStages)
	const user = "\x1b[2J\nada\u202e"
	g.judge(&kgo.Record{Topic: g.input, Key: []byte(user), Value: []byte("\x1b]0;title\a")})
	g.Produce(t, &kgo.Record{Topic: g.rejected, Key: []byte(user), Headers: []kgo.RecordHeader{
		{Key: "dedup.reason", Value: []byte(user)}, {Key: "dedup.stage", Value: []byte(user)},
		{Key: "dedup.detail", Value: []byte(user)}, {Key: "dedup.source", Value: []byte(g.input + "/0/0")},
	}})
	for _, got := range []outcome{g.do("explain", user), g.do("redrive", "--dry-run"), g.do("check")} {
		if !strings.Contains(got.stdout, `\x1b[2J\nada\u202e`) || strings.ContainsAny(got.stdout+got.stderr, "\x1b\a\u202e") {
			t.Errorf("got %q", got.stdout+got.stderr)
		}
	}
}
