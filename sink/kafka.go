// Package sink is where verdicts go: into a Kafka transaction, or to JSON Lines.
// It knows nothing of how a verdict is reached.
package sink

import (
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// standInKeyBytes is the longest key that a stand-in keeps.
const standInKeyBytes = 1 << 10

// Kafka writes judged records into the accepted and reject topics' parts of an
// outbox. Each goroutine needs its own.
//
// For each group of records, call Begin, then Screen before they are judged,
// then Add or AddUnwritable for each, then Flush.
type Kafka struct {
	rules              *pipeline.Pipeline
	stages             []pipeline.Stage
	input              kafka.Topic
	accepted, rejected output

	codec      kafka.Codec
	now        time.Time
	unwritable []bool
	headers    record.Headers // the new headers of the group's records, end to end
	text       []byte
}

type output struct {
	*kafka.Tray
	gate kafka.Gate
}

// NewKafka returns a sink for the records of input.
func NewKafka(rules *pipeline.Pipeline, input kafka.Topic, accepted, rejected *kafka.Writer) *Kafka {
	return &Kafka{rules: rules, stages: rules.Config().Stages, input: input, accepted: output{Tray: accepted.Tray()}, rejected: output{Tray: rejected.Tray()}}
}

// Begin starts a group of records that came in one codec.
func (k *Kafka) Begin(codec kafka.Codec, now time.Time) {
	k.codec, k.now, k.headers = codec, now, k.headers[:0]
	k.accepted.gate, k.rejected.gate = k.accepted.Gate(codec, now), k.rejected.Gate(codec, now)
}

// Screen marks the records that the accepted topic would not take, so that the
// windows do not remember them. It returns nil if there are none.
func (k *Kafka) Screen(records []record.Record) []bool {
	var marks []bool
	for i := range records {
		if k.accepted.gate.Clear(&records[i]) || k.acceptedRefusal(records[i]) == "" {
			continue
		}
		if marks == nil {
			k.unwritable = append(k.unwritable[:0], make([]bool, len(records))...)
			marks = k.unwritable
		}
		marks[i] = true
	}
	return marks
}

func (k *Kafka) acceptedRefusal(r record.Record) string {
	r.Headers = k.acceptedHeaders(r.Headers, 0)
	return k.accepted.gate.Refusal(&r)
}

// Add sends r where its verdict says, and may change its headers. A reject that
// the reject topic does not take turns unwritable, in v too.
func (k *Kafka) Add(r *record.Record, from record.Origin, v *pipeline.Verdict) {
	switch v.Reason {
	case pipeline.Accepted:
		if own := r.Headers; len(own) > 0 || v.Shadow != 0 {
			// A shadow stage drops nothing, so a mark that does not fit is left off.
			if r.Headers = k.acceptedHeaders(own, v.Shadow); v.Shadow != 0 && k.accepted.gate.Refusal(r) != "" {
				r.Headers = k.acceptedHeaders(own, 0)
			}
		}
		k.accepted.Add(PartitionOf(k.accepted.Writer, k.input, r.Key, from), r)
	case pipeline.Unwritable:
		k.AddUnwritable(*r, from, k.acceptedRefusal(*r))
	default:
		reject := *r
		reject.Headers = k.rejectHeaders(r.Headers, from, v, "")
		if refusal := k.reject(&reject, from); refusal != "" {
			k.AddUnwritable(*r, from, "it was rejected as "+v.Reason.String()+", but "+refusal)
			v.Reason, v.Stage = pipeline.Unwritable, -1
		}
	}
}

// AddUnwritable rejects r because a topic refuses it. If the reject topic does
// too, it gets as much of r as it takes; dedup.source leads to the original.
func (k *Kafka) AddUnwritable(r record.Record, from record.Origin, why string) {
	try := func(r record.Record, detail string) bool {
		r.Headers = k.rejectHeaders(r.Headers, from, &pipeline.Verdict{Reason: pipeline.Unwritable, Stage: -1}, detail)
		return k.reject(&r, from) == ""
	}
	if try(r, why) {
		return
	}
	if r.Timestamp = k.now.UnixMilli(); try(r, why+"; this copy has a new timestamp") {
		return
	}
	standIn := record.Record{Timestamp: r.Timestamp}
	if len(r.Key) <= standInKeyBytes {
		standIn.Key = r.Key
	}
	if !try(standIn, why+StandInSuffix) {
		// A topic too tight even for this fails the commit, which says so.
		standIn.Key, standIn.Headers = nil, k.rejectHeaders(nil, from, &pipeline.Verdict{Reason: pipeline.Unwritable, Stage: -1}, "it is too large"+StandInSuffix)
		k.rejected.Add(PartitionOf(k.rejected.Writer, k.input, r.Key, from), &standIn)
	}
}

func (k *Kafka) reject(r *record.Record, from record.Origin) (refusal string) {
	if refusal = k.rejected.gate.Refusal(r); refusal == "" {
		k.rejected.Add(PartitionOf(k.rejected.Writer, k.input, r.Key, from), r)
	}
	return refusal
}

// Flush puts the group into the outbox. Until then its records' bytes must stay as they are.
func (k *Kafka) Flush() {
	k.accepted.Flush(k.codec)
	k.rejected.Flush(k.codec)
}

// PartitionOf returns where a record of input goes in an output topic: it keeps
// its number if it can, and otherwise goes by its key.
func PartitionOf(to *kafka.Writer, input kafka.Topic, key []byte, from record.Origin) int32 {
	switch {
	case to.Partitions == input.Partitions && int(from.Partition) < to.Partitions:
		return from.Partition
	case key == nil:
		return from.Partition % int32(to.Partitions)
	}
	return to.PartitionFor(key)
}
