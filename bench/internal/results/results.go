// Package results keeps the benchmark's samples in a JSON file, so that its
// parts can be run at different times.
package results

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
)

// The contenders that the report singles out.
const (
	Ours           = "dedupconsumer"
	OneCore        = "one-core"
	StreamsMemory  = "streams-memory"
	StreamsRocksDB = "streams-rocksdb"
	Flink          = "flink"
	FranzCopy      = "franz-copy"
	KafkaGoCopy    = "kafka-go-copy"
	JQ             = "jq"
)

// Metric names a figure, with its unit.
type Metric string

// The metrics.
const (
	RecordsPerCPUSecond Metric = "records_per_cpu_second"
	RecordsPerSecond    Metric = "records_per_second"
	BrokerNanos         Metric = "broker_cpu_ns_per_record"
	PeakBytes           Metric = "peak_rss_bytes"
	StateBytes          Metric = "state_topic_bytes_per_record"
	HeldBytesPerID      Metric = "held_bytes_per_id"
	PeakBytesPerID      Metric = "peak_rss_bytes_per_id"
	WindowsHeld         Metric = "windows_of_ids_held"
	RestoreSeconds      Metric = "restore_seconds"
	RestoreRate         Metric = "restore_entries_per_second"
	IdlePercent         Metric = "idle_percent_of_a_core"
	LatencyRate         Metric = "latency_records_per_second"
	P50Millis           Metric = "latency_p50_ms"
	P99Millis           Metric = "latency_p99_ms"
	FilterSeconds       Metric = "filter_seconds"
	FilterCPUSeconds    Metric = "filter_cpu_seconds"
	FilterBytes         Metric = "filter_file_bytes"
)

// Key names a series.
type Key struct {
	Workload  string `json:"workload"`
	Contender string `json:"contender"`
	Metric    Metric `json:"metric"`
}

// Series holds one figure from each round.
type Series struct {
	Key
	Records int       `json:"records"`
	Values  []float64 `json:"values"`
}

// Median returns the middle value, or 0 if there is none.
func (s Series) Median() float64 {
	n := len(s.Values)
	if n == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(s.Values))
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}

// Spread returns half the range as a share of the median.
func (s Series) Spread() float64 {
	if s.Median() == 0 {
		return 0
	}
	return (slices.Max(s.Values) - slices.Min(s.Values)) / 2 / s.Median()
}

// File is all that has been measured.
type File struct {
	Machine string   `json:"machine"`
	JVM     string   `json:"jvm,omitempty"`
	Series  []Series `json:"series"`

	// Extend makes Add keep the values of earlier runs of the same size.
	Extend bool `json:"-"`
	added  map[Key]bool
}

// Load reads a file. One that does not exist is empty.
func Load(path string) (*File, error) {
	f := &File{}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return nil, err
	}
	return f, json.Unmarshal(data, f)
}

// Save writes the file.
func (f *File) Save(path string) error {
	data, err := json.MarshalIndent(f, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

// Add records a value. A series' first value since Load replaces the earlier ones.
func (f *File) Add(key Key, records int, value float64) {
	i := slices.IndexFunc(f.Series, func(s Series) bool { return s.Key == key })
	if i < 0 {
		i = len(f.Series)
		f.Series = append(f.Series, Series{Key: key})
	}
	s := &f.Series[i]
	if s.Records != records || !f.Extend && !f.added[key] {
		s.Records, s.Values = records, nil
	}
	s.Values = append(s.Values, value)
	if f.added == nil {
		f.added = map[Key]bool{}
	}
	f.added[key] = true
}

// Get returns a series, which is empty if it has not been measured.
func (f *File) Get(workload, contender string, metric Metric) Series {
	key := Key{workload, contender, metric}
	for _, s := range f.Series {
		if s.Key == key {
			return s
		}
	}
	return Series{Key: key}
}
