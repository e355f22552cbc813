//go:build integration

package deploy

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/httpserver"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

func TestAlertRules(t *testing.T) {
	run(t, "promtool", "check", "rules", "prometheus/alerts.yaml")
	run(t, "promtool", "test", "rules", "prometheus/alerts_test.yaml")
}

// TestPrometheusAnswersTheDashboard runs the Compose stack's rules on its traffic,
// has a real Prometheus scrape the consumer, and asks it each of the dashboard's queries.
func TestPrometheusAnswersTheDashboard(t *testing.T) {
	broker := testbroker.Start(t)
	group, input := broker.Name(t), broker.CreateTopic(t, 2, nil)
	target := startConsumer(t, parse(t, read(t, "compose/dedup.yaml"),
		config.Flag{Key: "kafka.brokers", Values: broker.Addrs}, config.Flag{Key: "topics.input", Values: []string{input}},
		config.Flag{Key: "group", Values: []string{group}}, config.Flag{Key: "http", Values: []string{"127.0.0.1:0"}}))
	prometheus := startPrometheus(t, target)
	sendTraffic(t, broker, input)

	queries := []string{
		`up == 1`, `dedupconsumer_ready == 1`, `dedupconsumer_active_users > 0`, `dedupconsumer_shadow_marks_total{stage="stricter"} > 0`,
		`dedupconsumer_records_total{verdict="duplicate", stage="retries"} > 0`,
		`dedupconsumer_records_total{verdict="rate_limited", stage="flood"} > 0`,
		`dedupconsumer_records_total{verdict="invalid"} > 0`,
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(read(t, "grafana/dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has %d panels: %v", len(dashboard.Panels), err)
	}
	variables := strings.NewReplacer("$group", group, "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}

	deadline := time.Now().Add(2 * time.Minute)
	for _, query := range queries {
		for {
			out, err := exec.Command("promtool", "query", "instant", prometheus, query).CombinedOutput()
			if err == nil && strings.Contains(string(out), "=>") && !strings.Contains(string(out), "NaN") {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("%s has no answer: %v\n%s", query, err, out)
			}
			time.Sleep(500 * time.Millisecond)
		}
	}
}

// startConsumer returns the address of its metrics.
func startConsumer(t *testing.T, cfg *config.Config) string {
	t.Helper()
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	var server *httpserver.Server
	c, err := consumer.New(cfg, log, func(commit consumer.Commit) { server.Observe(commit) })
	if err == nil {
		server, err = httpserver.Start(cfg, log, "test", c.Status)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	background(t, func() {
		if err := c.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	return strings.TrimPrefix(server.URL, "http://")
}

// startPrometheus returns its URL.
func startPrometheus(t *testing.T, target string) string {
	t.Helper()
	alerts, err := filepath.Abs("prometheus/alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	settings := strings.NewReplacer("dedupconsumer:9464", target, "alerts.yaml", fmt.Sprintf("%q", alerts), "scrape_interval: 5s", "scrape_interval: 1s")
	address := testbroker.FreeAddr(t)
	cmd := exec.CommandContext(t.Context(), "prometheus", "--log.level=warn", "--web.listen-address="+address, "--storage.tsdb.path="+t.TempDir(),
		"--config.file="+write(t, "prometheus.yaml", settings.Replace(read(t, "compose/prometheus.yaml"))))
	start(t, cmd)
	return "http://" + address
}

func sendTraffic(t *testing.T, broker *testbroker.Broker, topic string) {
	t.Helper()
	client, cmd := broker.Client(t), exec.CommandContext(t.Context(), "bash", "compose/traffic")
	events, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	start(t, cmd)
	background(t, func() {
		for lines := bufio.NewScanner(events); lines.Scan(); {
			client.Produce(context.Background(), &kgo.Record{Topic: topic, Value: []byte(lines.Text())}, nil)
		}
	})
}

func start(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	background(t, func() { _ = cmd.Wait() }) // it is killed when the test ends
}

// background runs work that ends with the test's context, and waits for it.
func background(t *testing.T, work func()) {
	var running sync.WaitGroup
	running.Go(work)
	t.Cleanup(running.Wait)
}
