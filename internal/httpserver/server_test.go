package httpserver

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

func idle() consumer.Status { return consumer.Status{} }

func start(t *testing.T, status func() consumer.Status) *Server {
	t.Helper()
	server, err := Start(&config.Config{Group: "g", HTTP: "127.0.0.1:0"}, slog.New(slog.DiscardHandler), "v1", status)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func get(t *testing.T, url string) (int, string) {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func TestProbes(t *testing.T) {
	var status atomic.Pointer[consumer.Status]
	status.Store(&consumer.Status{})
	server := start(t, func() consumer.Status { return *status.Load() })
	in := func(phase consumer.Phase) []consumer.PartitionStatus {
		return []consumer.PartitionStatus{{Phase: phase}}
	}
	now := time.Now()
	for name, c := range map[string]struct {
		status          consumer.Status
		healthz, readyz int
	}{
		"joining":          {consumer.Status{Alive: now}, 200, 503},
		"restoring":        {consumer.Status{Alive: now, Serving: true, Partitions: in(consumer.Restoring)}, 200, 503},
		"running":          {consumer.Status{Alive: now, Serving: true, Partitions: in(consumer.Running)}, 200, 200},
		"paused":           {consumer.Status{Alive: now, Serving: true, Partitions: in(consumer.Full)}, 200, 200},
		"without a share":  {consumer.Status{Alive: now, Serving: true}, 200, 200},
		"briefly held up":  {consumer.Status{Alive: now.Add(-time.Minute)}, 200, 503},
		"without progress": {consumer.Status{Alive: now.Add(-3 * time.Minute), Serving: true}, 503, 503},
	} {
		status.Store(&c.status)
		for path, want := range map[string]int{"/healthz": c.healthz, "/readyz": c.readyz} {
			if got, body := get(t, server.URL+path); got != want {
				t.Errorf("%s: %s is %d %s, want %d", name, path, got, body, want)
			}
		}
	}
}

func TestCommitsReachTheMetricsAndThePage(t *testing.T) {
	server := start(t, idle)
	server.Observe(consumer.Commit{Took: time.Second, Drops: []consumer.Drop{{At: time.Now(), User: "alice", Reason: pipeline.Duplicate, Weight: 1}}})
	if _, body := get(t, server.URL+"/metrics"); !strings.Contains(body, `dedupconsumer_commit_duration_seconds_sum{group="g"} 1`) || strings.Contains(body, "alice") {
		t.Errorf("metrics:\n%s", body)
	}
	if _, body := get(t, server.URL+"/status.json"); !strings.Contains(body, "alice") {
		t.Errorf("status: %s", body)
	}
}

func TestAddressThatIsTaken(t *testing.T) {
	cfg := &config.Config{HTTP: strings.TrimPrefix(start(t, idle).URL, "http://")}
	var logged strings.Builder
	log := slog.New(slog.NewTextHandler(&logged, nil))
	if server, err := Start(cfg, log, "", idle); server != nil || err != nil || !strings.Contains(logged.String(), "default address is taken") {
		t.Errorf("the default: got %v, %v and the log %q", server, err, &logged)
	}
	cfg.HTTPChosen = true
	if _, err := Start(cfg, log, "", idle); err == nil || !strings.Contains(err.Error(), cfg.HTTP) || !strings.Contains(err.Error(), "--http") {
		t.Errorf("a chosen address: got %v", err)
	}
}
