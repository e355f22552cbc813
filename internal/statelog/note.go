package statelog

import (
	"fmt"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
)

// Note goes with each committed offset. It ties the offset to the state entry
// of the same transaction, so that either one's loss shows, and it is how
// instances learn of partitions that they do not hold.
type Note struct {
	Place
	Born int // as in Checkpoint

	// For an input partition that is re-keyed: its rekey.Report.
	Clock  int64
	Behind bool
	Seen   int64
}

// A later release may add to the end.
const noteFormat = "dedupconsumer lineage=%x sequence=%d floor=%d born=%d clock=%d behind=%t seen=%d"

func (n Note) String() string {
	return fmt.Sprintf(noteFormat, n.Lineage, n.Sequence, n.Floor, n.Born, n.Clock, n.Behind, n.Seen)
}

// NoteOf returns an offset's note, or nil if another tool committed the offset.
func NoteOf(offset kafka.Offset) *Note {
	var n Note
	if _, err := fmt.Sscanf(offset.Note, noteFormat, &n.Lineage, &n.Sequence, &n.Floor, &n.Born, &n.Clock, &n.Behind, &n.Seen); err != nil {
		return nil
	}
	return &n
}
