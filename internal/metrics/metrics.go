// Package metrics presents a consumer to Prometheus. It reads the consumer's
// status at each scrape, so counting costs the records nothing.
//
// Labels come from the configuration and the topics, never from a record.
package metrics

import (
	"runtime"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

const prefix = "dedupconsumer_"

// family is a metric that is read from the status.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func counter(name, help string, labels ...string) family {
	return family{prometheus.NewDesc(prefix+name, help, labels, nil), prometheus.CounterValue}
}

func gauge(name, help string, labels ...string) family {
	return family{prometheus.NewDesc(prefix+name, help, labels, nil), prometheus.GaugeValue}
}

var (
	records    = counter("records_total", "Committed records, by verdict and by the stage that dropped them.", "verdict", "stage")
	shadowed   = counter("shadow_marks_total", "Accepted records that a shadow stage would have dropped.", "stage")
	invalid    = counter("invalid_records_total", "Invalid records, including those that on_invalid accepts.")
	late       = counter("late_records_total", "Records more than grace behind their partition's clock.")
	rekeyed    = counter("rekeyed_records_total", "Records sent to the re-key topic.")
	aborts     = counter("aborts_total", "Transactions that were aborted, or whose outcome was unknown.")
	rebalances = counter("rebalances_total", "Assignments received from the group.")

	entries          = gauge("stage_entries", "Entries that a stage remembers.", "stage")
	bytes            = gauge("stage_bytes", "Memory that a stage holds.", "stage")
	window           = gauge("stage_window_seconds", "A stage's real window: the shortest among its partitions.", "stage")
	configuredWindow = gauge("stage_configured_window_seconds", "A stage's window in the configuration.", "stage")
	activeUsers      = gauge("active_users", "Distinct users with a record accepted within a count_unique stage's window.", "stage")

	lag      = gauge("partition_lag_records", "Offsets of a partition that are not committed yet.", "topic", "partition")
	progress = gauge("partition_restore_ratio", "How much of a partition's state is restored, from 0 to 1.", "topic", "partition")
	phases   = gauge("partitions", "Partitions held, by phase; blocked and full ones are paused.", "phase")

	memoryUsed  = gauge("memory_used_bytes", "Memory that counts against max_memory.")
	memoryLimit = gauge("memory_limit_bytes", "The max_memory setting.")
	ready       = gauge("ready", "1 while /readyz passes, else 0.")
	alive       = gauge("last_progress_timestamp_seconds", "When the consumer last committed, or was in touch with nothing to commit.")
	build       = gauge("build_info", "Always 1; the labels name the build.", "version", "goversion")
)

// Metrics is the consumer's collector.
type Metrics struct {
	cfg     *config.Config
	version string
	status  func() consumer.Status
	commits prometheus.Histogram
}

// Register adds the consumer's metrics to a registry. Each has the label
// `group`, so that one Prometheus can tell jobs apart however it finds them.
func Register(registry prometheus.Registerer, cfg *config.Config, version string, status func() consumer.Status) (*Metrics, error) {
	m := &Metrics{cfg: cfg, version: version, status: status, commits: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    prefix + "commit_duration_seconds",
		Help:    "How long committed transactions took.",
		Buckets: []float64{.0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
	})}
	return m, prometheus.WrapRegistererWith(prometheus.Labels{"group": cfg.Group}, registry).Register(m)
}

// ObserveCommit records the time that a transaction took.
func (m *Metrics) ObserveCommit(took time.Duration) { m.commits.Observe(took.Seconds()) }

// Describe implements prometheus.Collector. It describes nothing, since the
// series come and go with the stages and partitions.
func (m *Metrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	status, to := m.status(), samples(out)
	m.commits.Collect(out)
	m.collectStages(to, &status)
	collectPartitions(to, status.Partitions)

	tally := &status.Tally
	for _, verdict := range []pipeline.Reason{pipeline.Accepted, pipeline.Invalid, pipeline.Unwritable} {
		to.put(records, float64(tally.Records[verdict]), verdict.String(), "")
	}
	to.put(invalid, float64(tally.Invalid))
	to.put(late, float64(tally.Late))
	to.put(rekeyed, float64(tally.Rekeyed))
	to.put(aborts, float64(status.Aborts))
	to.put(rebalances, float64(status.Rebalances))

	isReady := 0.0
	if status.Ready() {
		isReady = 1
	}
	to.put(ready, isReady)
	to.put(alive, float64(status.Alive.UnixMilli())/1000)
	to.put(memoryLimit, float64(m.cfg.MaxMemory))
	to.put(build, 1, m.version, runtime.Version())
}

func (m *Metrics) collectStages(to samples, status *consumer.Status) {
	for i, stage := range m.cfg.Rules.Stages {
		held, tally := status.Stages[i], status.Tally.Stages[i]
		to.put(entries, float64(held.Entries), stage.Name)
		to.put(bytes, float64(held.Bytes), stage.Name)
		to.put(window, held.Window.Seconds(), stage.Name)
		to.put(configuredWindow, stage.Window.Seconds(), stage.Name)
		switch {
		case stage.Kind == pipeline.CountUnique:
			to.put(activeUsers, float64(held.Unique), stage.Name)
		case stage.Shadow:
			to.put(shadowed, float64(tally.Shadowed), stage.Name)
		case stage.Kind == pipeline.Dedup:
			to.put(records, float64(tally.Dropped), pipeline.Duplicate.String(), stage.Name)
		default:
			to.put(records, float64(tally.Dropped), pipeline.RateLimited.String(), stage.Name)
		}
	}
}

func collectPartitions(to samples, partitions []consumer.PartitionStatus) {
	counts := map[consumer.Phase]int{consumer.Restoring: 0, consumer.Running: 0, consumer.Waiting: 0, consumer.Blocked: 0, consumer.Full: 0}
	var used int64
	for _, p := range partitions {
		counts[p.Phase]++
		used += p.Bytes
		number := strconv.Itoa(int(p.Number))
		to.put(progress, p.Progress, p.Topic, number)
		if p.Phase != consumer.Restoring { // it is not known yet, and 0 would say caught up
			to.put(lag, float64(p.Lag), p.Topic, number)
		}
	}
	for phase, count := range counts {
		to.put(phases, float64(count), string(phase))
	}
	to.put(memoryUsed, float64(used))
}

type samples chan<- prometheus.Metric

func (s samples) put(f family, value float64, labels ...string) {
	metric, err := prometheus.NewConstMetric(f.desc, f.kind, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(f.desc, err)
	}
	s <- metric
}
