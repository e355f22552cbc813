package filter

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestReport(t *testing.T) {
	got := run(t, fields+`stages:
- {name: retries, dedup: {by: [value.id], window: 30s}}
- {name: flood, rate_limit: {max: 2, window: 5s, overrides: {vip: 9}}, unless: {value.bot: true}}
`, Options{Report: true}, text(`{"u":"a\u001b[2J","id":1,"t":0}
{"u":"a\u001b[2J","id":2,"t":4}
{"u":"a\u001b[2J","id":3,"t":2}
{"u":"a\u001b[2J","id":4,"t":4.5}
{"u":"b","id":1,"t":0}
{"u":"b","id":1,"t":0.25}
{"u":"b","id":1,"t":300.25}
{"u":"vip","id":1,"t":0}
{"u":"robot","bot":true,"id":1,"t":0}
nonsense
`))
	const want = `Drops, of 10 records
  stage    reason        records  share
  retries  duplicate     1        10.00%
  flood    rate_limited  2        20.00%
  -        invalid       1        10.00%

Top offenders, of 2 users with drops
  user        duplicate  rate_limited  shadow
  "a\x1b[2J"  0          2             0
  "b"         1          0             0

Gaps in retries (dedup 30s): the time from each repeat back to the copy before it
  gap under  repeats  share
  1s         1        50.00%
  10s        1        50.00%
  30s        1        50.00%
  1m         1        50.00%
  10m        2        100.00%
  2 repeats: p50 250ms, p90 5m, p99 5m, max 5m.

Peak rates in flood (rate_limit 2/5s): the most that each user sent in one window, less duplicates
  window  p50  p90  p99  p99.9  max
  1s      1    2    2    2      2
  5s      1    4    4    4      4
  10s     1    4    4    4      4
  1m      1    4    4    4      4
  10m     2    4    4    4      4
  1h      2    4    4    4      4
  1 of 2 users (50.00%) went over 2 in 5s.
`
	if got.report != want || got.err != nil {
		t.Errorf("got %v:\n%s\nwant:\n%s", got.err, got.report, want)
	}
}

func TestReportWithoutRecordsOrLimits(t *testing.T) {
	contains(t, run(t, fields+dedup, Options{Report: true}, text("")).report, "of 0 records", "Peak rates: ", "No records.", "No repeats.")
}

// The report's highest peak is the least max that drops nothing.
func TestPeakIsTheLimitThatFits(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		input := events(500, func(int) (int, int) { return random.IntN(5), random.IntN(600) })
		limit := func(most string) result {
			return run(t, fields+"stages: [{name: r, rate_limit: {window: 7s, max: "+most+"}}]", Options{Report: true}, text(input))
		}
		lines := strings.Split(limit("1").report, "\n")
		row := strings.Fields(lines[slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "  7s ") })])
		peak := row[len(row)-1]
		n, err := strconv.Atoi(peak)
		if err != nil || limit(peak).rejected != "" || limit(strconv.Itoa(n-1)).rejected == "" {
			t.Errorf("seed %d: %s is not the least max that drops nothing", seed, peak)
		}
	}
}
