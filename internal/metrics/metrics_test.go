package metrics

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// everything returns a registry in which every metric has a series.
func everything(t *testing.T) *prometheus.Registry {
	t.Helper()
	cfg := &config.Config{Group: "g", MaxMemory: 5000, Rules: pipeline.Config{Stages: []pipeline.Stage{
		{Name: "retries", Kind: pipeline.Dedup, Window: time.Hour},
		{Name: "flood", Kind: pipeline.RateLimit, Window: time.Minute},
		{Name: "strict", Kind: pipeline.RateLimit, Window: time.Minute, Shadow: true},
		{Name: "active", Kind: pipeline.CountUnique, Window: time.Second},
	}}}
	status := consumer.Status{
		Serving: true, Alive: time.UnixMilli(1500), Aborts: 21, Rebalances: 22,
		Tally: consumer.Tally{Rekeyed: 17, Tally: pipeline.Tally{
			Records: [...]int64{100, 11, 12, 13, 14}, Invalid: 15, Late: 16,
			Stages: []pipeline.StageTally{{Dropped: 11}, {Dropped: 12}, {Shadowed: 18}, {}},
		}},
		Stages: []pipeline.StageStats{
			{Entries: 31, Bytes: 41, Window: 30 * time.Minute}, {Entries: 32, Bytes: 42, Window: time.Minute},
			{Entries: 33, Bytes: 43, Window: time.Minute}, {Entries: 34, Bytes: 44, Window: time.Second, Unique: 19},
		},
		Partitions: []consumer.PartitionStatus{
			{Partition: kafka.Partition{Topic: "in", Number: 0}, Phase: consumer.Running, Lag: 51, Progress: 1, Bytes: 170},
			{Partition: kafka.Partition{Topic: "in", Number: 1}, Phase: consumer.Restoring, Progress: 0.25, Bytes: 30},
			{Partition: kafka.Partition{Topic: "in", Number: 2}, Phase: consumer.Full, Lag: 52, Progress: 1},
		},
	}
	registry := prometheus.NewRegistry()
	m, err := Register(registry, cfg, "v1", func() consumer.Status { return status })
	if err != nil {
		t.Fatal(err)
	}
	m.ObserveCommit(20 * time.Millisecond)
	return registry
}

func TestValues(t *testing.T) {
	want, err := os.ReadFile("testdata/metrics.txt")
	if err != nil {
		t.Fatal(err)
	}
	registry := everything(t)
	var names []string
	for _, name := range exported(t, registry) {
		if name != prefix+"build_info" { // it names the Go version
			names = append(names, name)
		}
	}
	if err := testutil.GatherAndCompare(registry, strings.NewReader(string(want)), names...); err != nil {
		t.Error(err)
	}
}

func TestConventions(t *testing.T) {
	if problems, err := testutil.GatherAndLint(everything(t)); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func exported(t *testing.T, registry *prometheus.Registry) (names []string) {
	t.Helper()
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		names = append(names, family.GetName())
	}
	return names
}
