package statuspage

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

const (
	markup       = `<img src=x onerror="document.title='run'"></code><script>document.title='run'</script>`
	quotedDetail = `value.ts: "<b>secret</b>" is not a time`
)

// busyPage has six minutes of traffic behind it, and a partition in each phase.
// Its last seconds have 1,000 accepted records each.
func busyPage(t *testing.T) *Page {
	t.Helper()
	cfg, err := config.Parse("test.yaml", []byte(`
group: spam-filter
kafka: {brokers: [localhost:9092]}
topics: {input: events}
max_memory: 1GiB
stages:
- {name: retries, dedup: {window: 24h}}
- {name: flood, rate_limit: {max: 100, window: 1m}}
- {name: strict, rate_limit: {max: 10, window: 90s}, shadow: true}
- {name: active, count_unique: {window: 5m}}
`), config.ForRun)
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	partition := func(number int32) kafka.Partition { return kafka.Partition{Topic: "events", Number: number} }
	status := consumer.Status{
		Serving: true, Alive: now,
		Stages: []pipeline.StageStats{
			{Entries: 9_000_000, Bytes: 250 << 20, Window: 20 * time.Hour}, {Entries: 60_000, Bytes: 2 << 20, Window: time.Minute},
			{Entries: 41_000, Bytes: 1 << 20, Window: 90 * time.Second}, {Entries: 8200, Bytes: 300 << 10, Window: 5 * time.Minute, Unique: 8200},
		},
		Partitions: []consumer.PartitionStatus{
			{Partition: partition(0), Phase: consumer.Running, Lag: 12, Progress: 1, Bytes: 120 << 20},
			{Partition: partition(1), Phase: consumer.Waiting, Lag: 40_000, Progress: 1},
			{Partition: partition(2), Phase: consumer.Restoring, Progress: 0.42, Bytes: 50 << 20},
			{Partition: partition(3), Phase: consumer.Blocked, Why: "the registry answered <h1>502</h1>", Lag: 913, Progress: 1, Bytes: 130 << 20},
		},
	}
	page := New(cfg, "v1.2.3", func() consumer.Status { return status })
	for age := 360; age >= 0; age-- {
		limited := int64(0)
		if age > 60 && age < 130 {
			limited = 700
		}
		total := &status.Tally.Records
		total[pipeline.Accepted] += 1000 + int64(200*math.Sin(float64(max(age-10, 0))/20))
		total[pipeline.Duplicate] += 100
		total[pipeline.RateLimited] += limited
		total[pipeline.Invalid] += 3
		status.Tally.Stages = []pipeline.StageTally{
			{Dropped: total[pipeline.Duplicate]}, {Dropped: total[pipeline.RateLimited]}, {Shadowed: total[pipeline.Invalid] * 9}, {},
		}
		page.sample(now.Add(-time.Duration(age) * time.Second))
	}
	page.Observe([]consumer.Drop{
		{At: now, User: markup, Reason: pipeline.RateLimited, Stage: "flood", Detail: "the limit of 100 per 1m was reached", Source: "events/0/7", Weight: 4096},
		{At: now, User: "alice\u202e\n", Reason: pipeline.Duplicate, Stage: "retries", Detail: "a copy was already accepted", Source: "events/0/8", Weight: 2},
		{At: now, Reason: pipeline.Invalid, Detail: quotedDetail, Source: "events/3/9", Weight: 1},
	})
	return page
}

func TestWhoSeesUsers(t *testing.T) {
	for _, c := range []struct {
		loopback, showUsers bool
		host, proxied       string
		sees                bool
	}{
		{loopback: true, host: "127.0.0.1:9464", sees: true},
		{loopback: true, host: "LOCALHOST:8080", sees: true},
		{loopback: true, host: "localhost", sees: true},
		{loopback: true, host: "[::1]:9464", sees: true},
		{loopback: true, host: "rebound.example:9464"},
		{loopback: true, host: "rebound.example:9464", showUsers: true},
		{loopback: true, host: "localhost.rebound.example"},
		{loopback: true, host: "127.0.0.1.rebound.example"},
		{loopback: true, host: ""},
		{loopback: true, host: "127.0.0.1:9464", proxied: "192.0.2.1"},
		{loopback: true, host: "127.0.0.1:9464", proxied: "192.0.2.1", showUsers: true, sees: true},
		{host: "localhost:9464"},
		{host: "pod.example:9464", showUsers: true, sees: true},
	} {
		page := busyPage(t)
		page.cfg.ShowUsers = c.showUsers
		request, response := httptest.NewRequest(http.MethodGet, "/status.json", nil), httptest.NewRecorder()
		request.Host = c.host
		request.Header.Set("X-Forwarded-For", c.proxied)
		page.Handler(c.loopback).ServeHTTP(response, request)
		for _, private := range []string{"onerror", "alice", "secret", "limit of 100"} {
			if got := strings.Contains(response.Body.String(), private); got != c.sees {
				t.Errorf("%+v: sees %q is %v", c, private, got)
			}
		}
		if !strings.Contains(response.Body.String(), "events/3/9") {
			t.Errorf("%+v: the drops themselves are missing: %s", c, response.Body)
		}
	}
}

func TestReport(t *testing.T) {
	r := busyPage(t).report(time.Now(), "")
	if accepted := r.Verdicts[0]; accepted.Rate != 1000 || len(accepted.History) != 300 || accepted.History[299] != 1000 {
		t.Errorf("accepted: %+v", accepted)
	}
	if r.Stages[0].Rate != 100 || r.Stages[1].Rate != 0 || r.Stages[2].Rate != 27 {
		t.Errorf("stages: %+v", r.Stages)
	}
	if len(r.Offenders) != 2 || r.Offenders[0].User != markup || r.Offenders[1].User != `"alice\u202e\n"` {
		t.Errorf("offenders: %+v", r.Offenders)
	}
}

func TestPageThatHasJustStarted(t *testing.T) {
	page := New(&config.Config{}, "", func() consumer.Status { return consumer.Status{} })
	text, err := json.Marshal(page.report(time.Now(), ""))
	if err != nil || !strings.Contains(string(text), `"history":[]`) || !strings.Contains(string(text), `"partitions":[]`) {
		t.Errorf("the script needs lists, not nulls: %s, %v", text, err)
	}
}

func TestOnlyThePageIsServed(t *testing.T) {
	handler := busyPage(t).Handler(true)
	for line, want := range map[string]int{
		"GET /": 200, "GET /status.js": 200, "GET /status.css": 200, "GET /icon.svg": 200,
		"GET /assets/": 404, "POST /": 405, "DELETE /status.json": 405,
	} {
		method, path, _ := strings.Cut(line, " ")
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(method, path, nil))
		if response.Code != want || response.Header().Get("Content-Security-Policy") != contentPolicy {
			t.Errorf("%s: %d with %v, want %d and the policy", line, response.Code, response.Header(), want)
		}
	}
}

func TestOffendersAgainstExactCounts(t *testing.T) {
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now()
	var sketch offenders
	exact, all := map[string]int{}, 0
	for i := range 100_000 {
		drop := consumer.Drop{At: now, User: fmt.Sprint("once-", i), Weight: 1 << random.IntN(4)}
		if random.IntN(10) == 0 {
			drop.User = fmt.Sprint("heavy-", random.IntN(shownOffenders))
		}
		sketch.add(drop)
		exact[drop.User] += drop.Weight
		all += drop.Weight
		if tracked := len(sketch[now.Unix()/60%offenderMinutes].counts); tracked >= mostTracked {
			t.Fatalf("%d users are tracked", tracked)
		}
	}
	top := sketch.top(now.Add(4 * time.Minute))
	if len(top) != shownOffenders {
		t.Fatalf("top: %v", top)
	}
	for _, o := range top {
		if short := exact[o.user] - o.drops; !strings.HasPrefix(o.user, "heavy-") || short < 0 || short > 2*all/mostTracked {
			t.Errorf("%s: %d drops, really %d", o.user, o.drops, exact[o.user])
		}
	}

	later := now.Add(offenderMinutes * time.Minute)
	if top := sketch.top(later); len(top) != 0 {
		t.Errorf("still listed after %d minutes: %v", offenderMinutes, top)
	}
	sketch.add(consumer.Drop{At: later, User: "heavy-0", Weight: 1})
	if top := sketch.top(later); len(top) != 1 || top[0].drops != 1 {
		t.Errorf("a minute that is used again kept its counts: %v", top)
	}
}

func TestAFloodLeavesOtherDropsInSight(t *testing.T) {
	recent, now := recentDrops{}, time.Now()
	recent.add(consumer.Drop{At: now, Reason: pipeline.Invalid})
	for i := range 100 {
		now = now.Add(time.Millisecond)
		recent.add(consumer.Drop{At: now, Reason: pipeline.RateLimited, User: fmt.Sprint(min(i, 9))})
	}
	var got []string
	for _, drop := range recent.newestFirst() {
		got = append(got, drop.Reason.String()+":"+drop.User)
	}
	if want := "rate_limited:9 rate_limited:8 rate_limited:7 rate_limited:6 invalid:"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
