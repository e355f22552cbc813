// Package workload makes the benchmark's inputs, and works out with a naive
// model what a contender must make of them.
package workload

import (
	"fmt"
	"iter"
	"time"
)

// Encoding is how an event is laid out in a record's value.
type Encoding int

// The encodings. Avro and Protobuf use the schema registry's wire format.
const (
	JSON Encoding = iota
	Avro
	Protobuf
)

// Rules is the job: one dedup stage, then one limit unless LimitMax is 0.
type Rules struct {
	// User, ID and Time name top-level fields of the value.
	User, ID, Time string
	// Envelope takes the user from the key, the ID from the header that ID
	// names, and the time from the record's timestamp.
	Envelope    bool
	DedupWindow time.Duration
	LimitWindow time.Duration
	LimitMax    int
}

// Workload is an input and the rules to apply to it.
type Workload struct {
	Name, About string
	Rules       Rules
	Partitions  int
	Codec       string // as Kafka's compression.type
	Encoding    Encoding
	Unkeyed     bool // records have no key, so the consumer must re-key them
	OursOnly    bool // the peers are not written for it

	padding  int // bytes of text added to each event
	hotUser  bool
	distinct bool // no repeats and no floods
	lines    *lines
}

// Event is one record. Its slices are valid until the next one is made.
type Event struct {
	User, ID, Value []byte
	Time            int64 // Unix milliseconds
}

// The workloads that the report singles out.
const (
	First = "events"
	File  = "file"
	IDs   = "ids"
)

// All returns the workloads. Each differs from the first in one respect.
func All() []Workload {
	vary := func(name, about string, change func(*Workload)) Workload {
		w := Workload{Name: name, About: about, Partitions: 8, Codec: "none", Rules: Rules{
			User: "userId", ID: "messageId", Time: "receivedAt",
			DedupWindow: time.Hour, LimitWindow: time.Minute, LimitMax: 100,
		}}
		change(&w)
		return w
	}
	return []Workload{
		vary(First, "200-byte JSON events", func(*Workload) {}),
		vary("large", "2 kB events", func(w *Workload) { w.padding = 1800 }),
		vary("lz4", "lz4 in and out", func(w *Workload) { w.Codec = "lz4" }),
		vary("zstd", "zstd in and out", func(w *Workload) { w.Codec = "zstd" }),
		vary("hot", "one user sends half", func(w *Workload) { w.hotUser = true }),
		vary("wide", "64 partitions", func(w *Workload) { w.Partitions = 64 }),
		vary("envelope", "key and header selectors", func(w *Workload) { w.Rules.Envelope = true }),
		vary(File, "a JSON Lines file, repeated", func(w *Workload) { w.Rules.DedupWindow, w.Rules.LimitMax = 10*time.Minute, 10 }),
		vary("avro", "Avro", func(w *Workload) { w.Encoding, w.OursOnly = Avro, true }),
		vary("protobuf", "Protobuf", func(w *Workload) { w.Encoding, w.OursOnly = Protobuf, true }),
		vary("rekey", "unkeyed, so re-keyed", func(w *Workload) { w.Unkeyed, w.OursOnly = true, true }),
		vary(IDs, "distinct IDs, dedup alone", func(w *Workload) {
			w.distinct, w.OursOnly = true, true
			w.Rules.DedupWindow, w.Rules.LimitMax = 24*time.Hour, 0
		}),
	}
}

// Named returns the workload with this name.
func Named(name string) (Workload, error) {
	for _, w := range All() {
		if w.Name == name {
			return w, nil
		}
	}
	return Workload{}, fmt.Errorf("no workload is named %q", name)
}

// Events yields n events in time order, the last of them before end.
func (w Workload) Events(n int, end time.Time) iter.Seq[*Event] {
	if w.lines != nil {
		return w.lines.repeat(n, end)
	}
	return w.generate(n, end)
}
