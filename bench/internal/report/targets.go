package report

import (
	"fmt"
	"math"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

type bound struct {
	words string
	holds func(got, limit float64) bool
}

var (
	atLeast = bound{"at least", func(got, limit float64) bool { return got >= limit }}
	atMost  = bound{"at most", func(got, limit float64) bool { return got <= limit }}
	under   = bound{"under", func(got, limit float64) bool { return got < limit }}
)

func targets(f *results.File) string {
	t := newTable("measure", "target", "result", "met")
	row := func(measure string, b bound, limit, got float64, unit string) {
		result, met := number(got)+unit, "**no**"
		if math.IsNaN(got) {
			result, met = "not measured", absent
		} else if b.holds(got, limit) {
			met = "yes"
		}
		t.add(measure, b.words+" "+number(limit)+unit, result, met)
	}
	const first, cpu = workload.First, results.RecordsPerCPUSecond
	ours := func(metric results.Metric) results.Series { return f.Get(first, results.Ours, metric) }
	ids := func(metric results.Metric) float64 { return median(f.Get(workload.IDs, results.Ours, metric)) }

	row("Records per CPU-second, against the best peer", atLeast, 5, ratio(ours(cpu), best(f, first, cpu, highest)), "×")
	lead, leadOn := extreme(lowest, func(w workload.Workload) float64 {
		return ratio(f.Get(w.Name, results.Ours, cpu), best(f, w.Name, cpu, highest))
	})
	row("The same on the least favourable other workload"+leadOn, atLeast, 3, lead, "×")
	row("CPU per record, against a transactional franz-go copy", atMost, 1.25, ratio(f.Get(first, results.FranzCopy, cpu), ours(cpu)), "×")
	row("CPU per record, against a kafka-go copy", under, 1, ratio(f.Get(first, results.KafkaGoCopy, cpu), ours(cpu)), "×")
	cost, costOn := extreme(highest, func(w workload.Workload) float64 { return formatCost(f, w) })
	row("CPU per record of the dearest of Avro, Protobuf and re-keying"+costOn+", against keyed JSON", atMost, 2.5, cost, "×")
	row("Records per second, against the best peer", atLeast, 3, ratio(ours(results.RecordsPerSecond), best(f, first, results.RecordsPerSecond, highest)), "×")
	row("p99 latency, against the best peer", atMost, 0.5, ratio(ours(results.P99Millis), best(f, first, results.P99Millis, lowest)), "×")
	row("Restore speed, against Kafka Streams", atLeast, 10, restoreLead(f), "×")
	at := ""
	if records := f.Get(workload.IDs, results.Ours, results.HeldBytesPerID).Records; records > 0 {
		at = ", at " + number(float64(records)) + " IDs"
	}
	row("Entries restored a second"+at, atLeast, 3e6, ids(results.RestoreRate), "")
	row("Bytes held per remembered ID"+at, atMost, 32, ids(results.HeldBytesPerID), "")
	row("Bytes per ID at the process's peak"+at, atMost, 40, ids(results.PeakBytesPerID), "")
	row("`filter`'s speed, against `jq -c`", atLeast, 5, ratio(f.Get(first, results.JQ, results.FilterSeconds), ours(results.FilterSeconds)), "×")
	row("Share of a core when idle", under, 1, median(ours(results.IdlePercent)), "%")
	text := fmt.Sprintf("%s\nMachine: %s.", t, f.Machine)
	if f.JVM != "" {
		text += " The peers ran on " + f.JVM + "."
	}
	return text + "\n"
}

// extreme returns the highest or lowest figure over the other workloads, and where it falls.
func extreme(sign float64, figure func(workload.Workload) float64) (float64, string) {
	found, where := math.NaN(), ""
	for _, w := range workload.All()[1:] {
		if x := figure(w); !math.IsNaN(x) && (where == "" || sign*x > sign*found) {
			found, where = x, " (`"+w.Name+"`)"
		}
	}
	return found, where
}

// formatCost is the CPU per record against keyed JSON, for the workloads that change the format or the keying.
func formatCost(f *results.File, w workload.Workload) float64 {
	if w.Encoding == workload.JSON && !w.Unkeyed {
		return math.NaN()
	}
	return ratio(f.Get(workload.First, results.Ours, results.RecordsPerCPUSecond), f.Get(w.Name, results.Ours, results.RecordsPerCPUSecond))
}

// restoreLead compares only restores that followed the same input.
func restoreLead(f *results.File) float64 {
	ours, lead := f.Get(workload.First, results.Ours, results.RestoreSeconds), math.NaN()
	for _, name := range peers {
		s := f.Get(workload.First, name, results.RestoreSeconds)
		if x := ratio(s, ours); s.Records == ours.Records && (math.IsNaN(lead) || x < lead) {
			lead = x
		}
	}
	return lead
}
