// Package deploy holds no code, only the tests of the files beside it.
package deploy

import (
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func decode(t *testing.T, text string, into any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), into); err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
}

func parse(t *testing.T, text string, flags ...config.Flag) *config.Config {
	t.Helper()
	cfg, err := config.Parse("dedup.yaml", []byte(text), config.ForRun, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestEveryAlertHasARunbookEntryAndATest(t *testing.T) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations struct{ Runbook string }
			}
		}
	}
	decode(t, read(t, "prometheus/alerts.yaml"), &file)
	runbook, tests := read(t, "../docs/runbook.md"), read(t, "prometheus/alerts_test.yaml")
	rules := file.Groups[0].Rules
	for _, rule := range rules {
		if !strings.Contains(runbook, "\n## "+rule.Alert+"\n") || rule.Annotations.Runbook != "docs/runbook.md#"+strings.ToLower(rule.Alert) {
			t.Errorf("%s does not lead to its entry in the runbook", rule.Alert)
		}
		if !strings.Contains(tests, "alertname: "+rule.Alert+"\n") {
			t.Errorf("%s has no test", rule.Alert)
		}
	}
	if entries := strings.Count(runbook, "\n## DedupConsumer"); entries != len(rules) {
		t.Errorf("the runbook has %d entries for %d alerts", entries, len(rules))
	}
}

func TestComposeFilesAgree(t *testing.T) {
	cfg, compose := parse(t, read(t, "compose/dedup.yaml")), read(t, "compose/compose.yaml")
	for _, want := range []string{"INSIDE://" + cfg.Kafka.Brokers[0], "--topic " + cfg.Topics.Input, cfg.HTTP + `"]`} {
		if !strings.Contains(compose, want) {
			t.Errorf("compose.yaml lacks %s", want)
		}
	}
	if target := "dedupconsumer" + cfg.HTTP; !strings.Contains(read(t, "compose/prometheus.yaml"), target) {
		t.Errorf("Prometheus does not scrape %s", target)
	}
}
