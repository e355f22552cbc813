// Package statelog keeps one partition's windows in a Kafka topic.
//
// The log is append-only, like the windows' deques: each transaction adds what
// was newly remembered, and the front is trimmed once it has been forgotten.
// So it needs no compaction, and the consumer no disk.
package statelog

import (
	"math/rand/v2"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

const (
	// markSpacing is how finely the log is trimmed.
	markSpacing = 64 << 10
	// transactionOverhead is a batch's header and a commit marker.
	transactionOverhead = 150

	// A trickle of records under a long window makes a log that is nearly all
	// overhead. It is rewritten once it is this many times its contents, and then
	// some, provided that the contents fit into a transaction.
	rewriteFactor  = 4
	rewriteSlack   = 1 << 20
	largestRewrite = 32 << 20
)

// Log is one partition's state, and where it stands in the state topic. One
// goroutine at a time may use it.
//
// From Append until Committed, memory is ahead of the topic. If the transaction
// fails the Log must be dropped, or records judged again would be taken for
// their own duplicates.
type Log struct {
	// Windows is nil for a partition whose records are judged elsewhere.
	// CatchUp may replace it.
	Windows *pipeline.Partition

	rules   *pipeline.Pipeline
	at      kafka.Position // the next offset to read
	last    entry          // the latest, without its piece
	begun   bool           // whether there is a last
	size    int64          // of all entries seen
	marks   []mark         // where the log may be cut, from the floor on
	pending mark           // of the transaction under way
}

// mark is the first entry of a transaction.
type mark struct {
	offset int64
	size   int64         // Log.size before it
	before pipeline.Mark // what earlier entries hold
	whole  bool          // nothing earlier is needed
}

// New returns the unread log in a partition of a state topic. Rules is nil
// where there are no windows.
func New(state kafka.Topic, number int32, rules *pipeline.Pipeline) *Log {
	l := &Log{rules: rules, at: kafka.Position{Partition: kafka.Partition{Topic: state.Name, Number: number}, TopicID: state.ID}}
	l.Clear(0)
	return l
}

// Clear empties the state, and disregards what the topic holds before an offset.
func (l *Log) Clear(offset int64) {
	*l = Log{rules: l.rules, at: l.at}
	l.at.Offset = offset
	if l.rules != nil {
		l.Windows = l.rules.NewPartition()
	}
}

// Partition is where the log lies.
func (l *Log) Partition() kafka.Partition { return l.at.Partition }

// Checkpoint returns what the state covers, or false if there is none yet.
func (l *Log) Checkpoint() (Checkpoint, bool) { return l.last.Checkpoint, l.begun }

// Append writes what has changed, and returns the note for the offset that must
// commit with it. Only with room does it rewrite the whole state.
func (l *Log) Append(w *kafka.Writer, covers Checkpoint, room bool) Note {
	if !l.begun {
		l.last.Place, l.begun = Place{Lineage: rand.Uint64(), Floor: l.at.Offset}, true
	}
	for len(l.marks) > 1 && (l.Windows == nil || !l.Windows.Needs(l.marks[1].before)) {
		l.marks = l.marks[1:]
	}
	if len(l.marks) > 0 {
		l.last.Floor = max(l.last.Floor, l.marks[0].offset)
	}
	l.last.Checkpoint, l.last.first, l.last.whole = covers, true, l.Windows == nil || room && l.mostlyOverhead()
	l.pending = l.markHere(l.last.whole)

	// Stamped by the wall clock: with event times, a topic's timestamp limits would apply.
	out := record.Record{Timestamp: time.Now().UnixMilli()}
	write := func(piece []byte) {
		l.last.Sequence++
		e := l.last
		e.piece = piece
		out.Value = e.appendTo(out.Value[:0])
		w.Write(l.at.Partition.Number, kafka.Uncompressed, out)
		l.size += int64(len(out.Value))
		l.last.first = false
	}
	if l.Windows == nil {
		write(nil)
	} else {
		l.Windows.Save(l.last.whole, write)
	}
	return Note{Place: l.last.Place, Born: covers.Born}
}

func (l *Log) mostlyOverhead() bool {
	contents := l.Windows.SavedSize()
	return len(l.marks) > 0 && contents <= largestRewrite && l.size-l.marks[0].size > rewriteFactor*contents+rewriteSlack
}

// Committed takes where the last Append's entries landed, and returns the
// offset before which the log may now be trimmed.
func (l *Log) Committed(written kafka.Span) (floor int64) {
	l.pending.offset, l.at.Offset = written.First, written.End
	l.keep(l.pending)
	return l.last.Floor
}

func (l *Log) markHere(whole bool) mark {
	m := mark{size: l.size, whole: whole}
	l.size += transactionOverhead
	if l.Windows != nil {
		m.before = l.Windows.Mark()
	}
	return m
}

// keep remembers a mark, unless there is one close before it.
func (l *Log) keep(m mark) {
	switch n := len(l.marks); {
	case m.whole:
		l.marks = append(l.marks[:0], m)
	case n == 0 || m.size-l.marks[n-1].size >= markSpacing:
		l.marks = append(l.marks, m)
	}
}
