package statelog

import (
	"context"
	"errors"
	"fmt"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
)

// WayOut ends the message of each fault that only a new start mends.
const WayOut = "stop the group and run `dedupconsumer reset --to earliest|latest|TIME`, which moves its offsets and clears its state together"

// CatchUp reads whatever the topic has gained since this Log last read or wrote.
// Note is from the partition's stable offset, which must be fetched first, and
// nil if there is none. Step is called now and then with the share that is done;
// an error from it ends the reading, which a later call can go on with.
func (l *Log) CatchUp(ctx context.Context, client *kafka.Client, note *Note, step func(done float64) error) error {
	if note != nil && l.begun && l.last.Place == note.Place {
		return nil
	}
	// The end is the high watermark: some other open transaction may hold the last
	// stable offset back, and hide committed entries behind it.
	held, err := client.Bounds(ctx, l.at.Partition, kafka.Written)
	if err != nil {
		return err
	}
	from := held.First
	if note != nil {
		if from = max(note.Floor, from); from > held.End {
			return l.missing(fmt.Sprintf("it should begin at offset %d, but ends at %d", from, held.End))
		}
	}
	if l.at.Offset < from || l.at.Offset > held.End {
		l.Clear(from)
	}

	start := l.at.Offset
	reached, err := client.Read(ctx, l.at, held.End, func(group *kafka.Group) error {
		for i := range group.Records {
			if err := l.Apply(group.Offsets[i], group.Records[i].Value); err != nil {
				return err
			}
		}
		return step(min(float64(l.at.Offset-start)/float64(held.End-start), 1))
	})
	if unreadable, ok := errors.AsType[*kafka.UnreadableError](err); ok {
		return kafka.Fatal(fmt.Errorf("the state is damaged: %w; %s", unreadable, WayOut))
	}
	if err != nil {
		return err
	}
	l.at.Offset = reached

	switch {
	case note != nil && l.last.Place != note.Place && !l.Outran(note):
		return l.missing("it lacks the entry that was committed with the group's offset")
	case l.begun && l.last.Floor < held.First:
		return l.missing(fmt.Sprintf("it should begin at offset %d, but begins at %d", l.last.Floor, held.First))
	}
	return nil
}

// Outran reports whether the log has commits after the one that a note is from.
// They commit together, so the group's coordinator has lost those, and the log is right.
func (l *Log) Outran(note *Note) bool {
	return note != nil && l.begun && l.last.Lineage == note.Lineage && l.last.Sequence > note.Sequence
}

// Apply takes in the log's next entry. Every error is fatal.
func (l *Log) Apply(offset int64, value []byte) error {
	e, err := parseEntry(value)
	if err != nil {
		return l.unreadable(offset, err)
	}
	switch {
	case l.begun && e.Lineage != l.last.Lineage:
		l.Clear(offset)
	case l.begun && e.Sequence != l.last.Sequence+1:
		return l.missing(fmt.Sprintf("at offset %d, entry %d follows entry %d", offset, e.Sequence, l.last.Sequence))
	}
	if e.first {
		m := l.markHere(e.whole)
		m.offset = offset
		l.keep(m)
	}
	if l.Windows != nil && len(e.piece) > 0 {
		if err := l.Windows.Restore(e.piece); err != nil {
			return l.unreadable(offset, err)
		}
	}
	e.piece = nil
	l.last, l.begun, l.at.Offset = e, true, offset+1
	l.size += int64(len(value))
	return nil
}

func (l *Log) missing(how string) error {
	return kafka.Fatal(fmt.Errorf("state is missing from %v (%s), and going on would let duplicates through; %s", l.at.Partition, how, WayOut))
}

func (l *Log) unreadable(offset int64, cause error) error {
	wayOut := WayOut
	if errors.Is(cause, errNewer) {
		wayOut = "run that release, or " + WayOut
	}
	return kafka.Fatal(fmt.Errorf("the state entry at %v/%d cannot be read: %w; %s", l.at.Partition, offset, cause, wayOut))
}
