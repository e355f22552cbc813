package report

import (
	"fmt"
	"math"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

// The deployment that is worked out on paper. docs/benchmarks.md states the formulas.
const (
	eventsPerSecond = 1e6
	windowSeconds   = 24 * 3600
	distinctShare   = 0.9
	instanceBytes   = 256e9 * 0.6 // max_memory's default share
	utilisation     = 0.5
)

func paper(f *results.File) string {
	first := func(metric results.Metric) float64 { return median(f.Get(workload.First, results.Ours, metric)) }
	ids := func(metric results.Metric) float64 { return median(f.Get(workload.IDs, results.Ours, metric)) }
	remembered := eventsPerSecond * distinctShare * windowSeconds * first(results.WindowsHeld)
	memory := remembered * ids(results.HeldBytesPerID)
	instances := math.Ceil(memory / instanceBytes)
	cores := eventsPerSecond / first(results.RecordsPerCPUSecond) / utilisation
	restore := remembered / instances / ids(results.RestoreRate)
	if math.IsNaN(restore) {
		return unmeasured
	}
	t := newTable("need", "result")
	t.add("IDs remembered", fmt.Sprintf("%s, with *w* = %s", number(remembered), number(first(results.WindowsHeld))))
	t.add("Memory", number(memory/1e12)+" TB")
	t.add("Instances of 256 GB", number(instances))
	t.add("Cores for the traffic, over all instances", number(math.Ceil(cores)))
	t.add("State topic, before replication", fmt.Sprintf("%s TB, written at %s MB a second",
		number(remembered*ids(results.StateBytes)/1e12), number(eventsPerSecond*first(results.StateBytes)/1e6)))
	t.add("Restoring one instance", number(restore/60)+" minutes")
	return t.String()
}
