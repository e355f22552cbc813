package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
)

const (
	unmeasured = "Not measured yet.\n"
	absent     = "–"
)

var (
	peers    = []string{results.StreamsMemory, results.StreamsRocksDB, results.Flink}
	everyone = []string{results.Ours, results.StreamsMemory, results.StreamsRocksDB, results.Flink, results.FranzCopy, results.KafkaGoCopy}
	titles   = map[string]string{
		results.Ours:           "dedupconsumer",
		results.StreamsMemory:  "Kafka Streams, in memory",
		results.StreamsRocksDB: "Kafka Streams, RocksDB",
		results.Flink:          "Flink",
		results.FranzCopy:      "franz-go, copy only",
		results.KafkaGoCopy:    "kafka-go, copy only",
	}
)

type table struct {
	head []string
	rows [][]string
}

func newTable(head ...string) *table { return &table{head: head} }

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) String() string {
	if len(t.rows) == 0 {
		return unmeasured
	}
	text := "| " + strings.Join(t.head, " | ") + " |\n" + strings.Repeat("|---", len(t.head)) + "|\n"
	for _, row := range t.rows {
		text += "| " + strings.Join(row, " | ") + " |\n"
	}
	return text
}

// number gives three significant digits, and large numbers in thousands, millions or billions.
func number(x float64) string {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', 2, 64), 64) // it parses what it printed
	for _, unit := range []struct {
		from, size float64
		suffix     string
	}{{1e9, 1e9, " G"}, {1e6, 1e6, " M"}, {1e4, 1e3, " k"}} {
		if x >= unit.from {
			return strconv.FormatFloat(x/unit.size, 'g', 3, 64) + unit.suffix
		}
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

// cell gives a series' median in some unit, and its spread if it has several values.
func cell(s results.Series, unit float64) string {
	switch len(s.Values) {
	case 0:
		return absent
	case 1:
		return number(s.Median() / unit)
	default:
		return fmt.Sprintf("%s ±%.0f%%", number(s.Median()/unit), 100*s.Spread())
	}
}

// size says how a series was measured.
func size(s results.Series) string {
	return fmt.Sprintf("%s × %d", number(float64(s.Records)), len(s.Values))
}

// ratio divides two medians. It is NaN if either is missing.
func ratio(a, b results.Series) float64 {
	if len(a.Values) == 0 || len(b.Values) == 0 {
		return math.NaN()
	}
	return a.Median() / b.Median()
}

// median is NaN for an empty series.
func median(s results.Series) float64 {
	if len(s.Values) == 0 {
		return math.NaN()
	}
	return s.Median()
}

func times(ratio float64) string {
	if math.IsNaN(ratio) {
		return absent
	}
	return number(ratio) + "×"
}

const (
	highest = 1
	lowest  = -1
)

// best returns the series of whichever peer does best.
func best(f *results.File, workload string, metric results.Metric, sign float64) results.Series {
	var found results.Series
	for _, name := range peers {
		s := f.Get(workload, name, metric)
		if len(s.Values) > 0 && (len(found.Values) == 0 || sign*s.Median() > sign*found.Median()) {
			found = s
		}
	}
	return found
}
