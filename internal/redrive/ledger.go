package redrive

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

// ledgerVersion is the format that this release writes. docs/commands.md describes it.
const ledgerVersion = 1

// entry is one record of the ledger: the rejects of one partition that a transaction copied.
type entry struct {
	Version   int     `json:"version"`
	Topic     string  `json:"topic"`
	TopicID   string  `json:"topic_id"` // a re-created topic uses the same offsets again
	Partition int32   `json:"partition"`
	Steps     []int64 `json:"steps"` // each offset less the one before it; the first, less 0
}

func parseEntry(value []byte) (e entry, err error) {
	err = json.Unmarshal(value, &e)
	switch {
	case e.Version > ledgerVersion:
		return e, fmt.Errorf("a newer release wrote it (its format is version %d, and this release reads up to %d), so use that one", e.Version, ledgerVersion)
	case err != nil || e.Version < 1 || e.Topic == "" || e.Partition < 0 || len(e.Steps) == 0:
		return e, errors.New("it is damaged, or was not written by dedupconsumer; deleting the ledger's topic forgets which rejects were copied")
	}
	return e, nil
}

// ledger is what earlier redrives have copied of the rejects that still exist.
// It lies in the first partition of its topic.
type ledger struct {
	at       kafka.Position // the next offset to read
	rejected kafka.Topic
	held     []kafka.Span // what each partition of rejected holds
	copied   [][]int64    // by partition, in order

	// The entries before floor speak only of rejects that are gone.
	first, floor int64
}

func newLedger(topic, rejected kafka.Topic, held []kafka.Span) *ledger {
	return &ledger{
		at:       kafka.Position{Partition: kafka.Partition{Topic: topic.Name}, TopicID: topic.ID},
		rejected: rejected, held: held, copied: make([][]int64, len(held)),
	}
}

// catchUp reads what the ledger has gained.
func (l *ledger) catchUp(ctx context.Context, client *kafka.Client) error {
	// To the high watermark: a transaction whose commit is under way must count.
	span, err := client.Bounds(ctx, l.at.Partition, kafka.Written)
	if err != nil {
		return err
	}
	if l.at.Offset < span.First {
		l.at.Offset, l.first, l.floor = span.First, span.First, span.First
	}
	expired := l.floor == l.at.Offset
	l.at.Offset, err = client.Read(ctx, l.at, span.End, func(group *kafka.Group) error {
		for i, offset := range group.Offsets {
			e, err := parseEntry(group.Records[i].Value)
			if err != nil {
				return fmt.Errorf("the ledger entry at %v/%d cannot be read: %w", l.at.Partition, offset, err)
			}
			if needed := l.apply(e); expired && !needed {
				l.floor = offset + 1
			} else {
				expired = false
			}
		}
		return nil
	})
	for _, offsets := range l.copied {
		slices.Sort(offsets)
	}
	return err
}

// apply takes in an entry, and reports whether it may speak of a reject that still exists.
func (l *ledger) apply(e entry) (needed bool) {
	switch {
	case e.Topic != l.rejected.Name: // topics.rejected was changed, and may be changed back
		return true
	case e.TopicID != l.topicID():
		return false
	case int(e.Partition) >= len(l.held): // added since this run began
		return true
	}
	offset := int64(0)
	for _, step := range e.Steps {
		if offset += step; offset >= l.held[e.Partition].First {
			l.copied[e.Partition], needed = append(l.copied[e.Partition], offset), true
		}
	}
	return needed
}

func (l *ledger) topicID() string { return hex.EncodeToString(l.rejected.ID[:]) }

func (l *ledger) has(partition int32, offset int64) bool {
	_, found := slices.BinarySearch(l.copied[partition], offset)
	return found
}

// record makes the entry for some offsets of a partition.
func (l *ledger) record(partition int32, offsets []int64) record.Record {
	e := entry{Version: ledgerVersion, Topic: l.rejected.Name, TopicID: l.topicID(), Partition: partition}
	previous := int64(0)
	for _, offset := range offsets {
		e.Steps, previous = append(e.Steps, offset-previous), offset
	}
	value, _ := json.Marshal(e) // strings and numbers always encode
	return record.Record{Value: value, Timestamp: time.Now().UnixMilli()}
}

// trim deletes the entries that are no longer needed, so that the ledger grows
// no further than the reject topic's retention lets it.
func (l *ledger) trim(ctx context.Context, client *kafka.Client) error {
	if l.floor == l.first {
		return nil
	}
	return client.Trim(ctx, l.at.Partition, l.floor)
}
