package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

func TestUpdateFillsThePage(t *testing.T) {
	f := &results.File{}
	add := func(workload, contender string, metric results.Metric, records int, values ...float64) {
		for _, value := range values {
			f.Add(results.Key{Workload: workload, Contender: contender, Metric: metric}, records, value)
		}
	}
	add(workload.First, results.Ours, results.RecordsPerCPUSecond, 1e7, 0.9e6, 1e6, 1.1e6)
	add(workload.First, results.Flink, results.RecordsPerCPUSecond, 1e7, 250e3)
	add(workload.First, results.StreamsMemory, results.RecordsPerCPUSecond, 1e7, 100e3)
	add(workload.First, results.Ours, results.RestoreSeconds, 1e7, 1)
	add(workload.First, results.StreamsMemory, results.RestoreSeconds, 1e7, 20)
	add(workload.First, results.StreamsRocksDB, results.RestoreSeconds, 1e6, 5)
	add(workload.First, results.Ours, results.WindowsHeld, 1e7, 1.25)
	add(workload.IDs, results.Ours, results.HeldBytesPerID, 2e7, 30)
	add(workload.IDs, results.Ours, results.RestoreRate, 2e7, 1e7)

	page, err := os.ReadFile("../../../docs/benchmarks.md")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(path, page, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := Update(path, f); err != nil {
		t.Fatal(err)
	}
	if page, err = os.ReadFile(path); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"| dedupconsumer | 10 M × 3 | 1 M ±10% |",
		"| at least 5× | 4× | **no** |", // against the best peer
		"| at least 10× | 20× | yes |",  // not against a smaller state
		"| under 1% | not measured | – |",
		"| Memory | 2.92 TB |",
		"| Instances of 256 GB | 19 |",
	} {
		if !strings.Contains(string(page), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if err := xml.Unmarshal([]byte(chart(f)), new(struct{})); err != nil {
		t.Errorf("the chart is malformed: %v", err)
	}
}
