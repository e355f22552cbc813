package report

import (
	"math"
	"strings"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

var drainHead = []string{
	"records × rounds", "records per CPU-second", "records per second", "broker CPU, ns per record",
	"peak memory, MB", "state topic, bytes per record", "restore, s",
}

// drainCells returns a contender's figures under drainHead, or nil if it has not run.
func drainCells(f *results.File, workload, contender string) []string {
	get := func(metric results.Metric) results.Series { return f.Get(workload, contender, metric) }
	cpu, restore := get(results.RecordsPerCPUSecond), get(results.RestoreSeconds)
	if len(cpu.Values) == 0 {
		return nil
	}
	restored := cell(restore, 1)
	if len(restore.Values) > 0 && size(restore) != size(cpu) {
		restored += " (" + size(restore) + ")"
	}
	return []string{
		size(cpu), cell(cpu, 1), cell(get(results.RecordsPerSecond), 1), cell(get(results.BrokerNanos), 1),
		cell(get(results.PeakBytes), 1e6), cell(get(results.StateBytes), 1), restored,
	}
}

func firstWorkload(f *results.File) string {
	t := newTable(append([]string{"contender"}, drainHead...)...)
	for _, name := range everyone {
		if cells := drainCells(f, workload.First, name); cells != nil {
			t.add(append([]string{titles[name]}, cells...)...)
		}
	}
	return t.String()
}

func otherWorkloads(f *results.File) string {
	t := newTable(append([]string{"workload", "contender", "our lead per CPU-second"}, drainHead...)...)
	for _, w := range workload.All()[1:] {
		label := "`" + w.Name + "`: " + w.About
		for _, name := range everyone {
			cells := drainCells(f, w.Name, name)
			if cells == nil || w.OursOnly {
				continue
			}
			lead := ""
			if name != results.Ours {
				lead = times(ratio(f.Get(w.Name, results.Ours, results.RecordsPerCPUSecond), f.Get(w.Name, name, results.RecordsPerCPUSecond)))
			}
			t.add(append([]string{label, titles[name], lead}, cells...)...)
			label = ""
		}
	}
	return t.String()
}

func formats(f *results.File) string {
	t := newTable(append([]string{"workload", "CPU per record, against keyed JSON"}, drainHead...)...)
	for _, w := range workload.All() {
		if cells := drainCells(f, w.Name, results.Ours); cells != nil && w.OursOnly {
			t.add(append([]string{"`" + w.Name + "`: " + w.About, times(formatCost(f, w))}, cells...)...)
		}
	}
	return t.String()
}

func latency(f *results.File) string {
	t := newTable("workload", "contender", "records a second", "records × rounds", "p50, ms", "p99, ms")
	for _, w := range workload.All() {
		for _, name := range everyone {
			if p99 := f.Get(w.Name, name, results.P99Millis); len(p99.Values) > 0 {
				t.add("`"+w.Name+"`", titles[name], number(f.Get(w.Name, name, results.LatencyRate).Median()),
					size(p99), cell(f.Get(w.Name, name, results.P50Millis), 1), cell(p99, 1))
			}
		}
	}
	return t.String()
}

func otherMeasures(f *results.File) string {
	t := newTable("measure", "records × rounds", "result")
	get := func(contender string, metric results.Metric) results.Series {
		return f.Get(workload.First, contender, metric)
	}
	add := func(s results.Series, measure, unit string) {
		if len(s.Values) > 0 {
			t.add(measure, size(s), cell(s, 1)+unit)
		}
	}
	one, growth := get(results.OneCore, results.RecordsPerSecond), ""
	if x := ratio(get(results.Ours, results.RecordsPerSecond), one); !math.IsNaN(x) {
		growth = "; on all cores, " + times(x) + " that"
	}
	add(one, "Records per second on one core", growth)
	add(get(results.OneCore, results.RecordsPerCPUSecond), "Records per CPU-second on one core", "")
	for _, name := range []string{results.Ours, results.JQ} {
		command := strings.NewReplacer(results.Ours, "`filter`", results.JQ, "`jq -c`").Replace(name)
		command += " on " + number(get(name, results.FilterBytes).Median()) + "B"
		add(get(name, results.FilterSeconds), command+", seconds", "")
		add(get(name, results.FilterCPUSeconds), command+", CPU-seconds", "")
	}
	return t.String()
}
