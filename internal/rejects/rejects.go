// Package rejects reads the reject topic back, for explain and redrive.
package rejects

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
	"github.com/dedupconsumer/dedupconsumer/sink"
)

// Reject is a record of the reject topic, with its dedup.* headers picked out.
// It is valid only during the call that it is passed to.
type Reject struct {
	record.Record
	Offset                        int64
	Codec                         kafka.Codec
	Reason, Stage, Detail, Source []byte
}

// Scan passes the committed records in a span of a partition to each, in order.
// Those that retention deletes meanwhile are passed over.
func Scan(ctx context.Context, client *kafka.Client, topic kafka.Topic, number int32, span kafka.Span, each func(*Reject) error) error {
	at := kafka.Position{Partition: kafka.Partition{Topic: topic.Name, Number: number}, TopicID: topic.ID, Offset: span.First}
	var r Reject
	for {
		reached, err := client.Read(ctx, at, span.End, func(group *kafka.Group) error {
			for i, offset := range group.Offsets {
				if offset >= span.End {
					break
				}
				r = Reject{Record: group.Records[i], Offset: offset, Codec: group.Codec}
				r.readHeaders()
				if err := each(&r); err != nil {
					return err
				}
			}
			return nil
		})
		if !errors.Is(err, kafka.ErrOutOfRange) {
			return err
		}
		first, startErr := client.OffsetAt(ctx, at.Partition, kafka.Start, kafka.Written)
		if startErr != nil || first <= reached {
			return err
		}
		at.Offset = first
	}
}

func (r *Reject) readHeaders() {
	for name, value := range r.Headers.All() {
		switch string(name) {
		case sink.HeaderReason:
			r.Reason = value
		case sink.HeaderStage:
			r.Stage = value
		case sink.HeaderDetail:
			r.Detail = value
		case sink.HeaderSource:
			r.Source = value
		}
	}
}

// Origin returns where the reject lay in the input. It reports false for one
// from another topic, as where groups share a reject topic, or from another program.
func (r *Reject) Origin(input string) (record.Origin, bool) {
	topic, place, _ := bytes.Cut(r.Source, []byte("/"))
	partition, offset, _ := bytes.Cut(place, []byte("/"))
	number, numberErr := strconv.ParseUint(string(partition), 10, 31)
	at, offsetErr := strconv.ParseInt(string(offset), 10, 64)
	return record.Origin{Partition: int32(number), Offset: at}, string(topic) == input && numberErr == nil && offsetErr == nil && r.Reason != nil
}

// StandIn reports whether the reject lacks the original's value. Its null value
// is no tombstone.
func (r *Reject) StandIn() bool {
	return r.Value == nil && bytes.HasSuffix(r.Detail, []byte(sink.StandInSuffix))
}

// Identify returns the reject's user, which is nil if unreadable, and its event
// time, or else its Kafka timestamp. The user is valid until the worker's next call.
func (r *Reject) Identify(w *pipeline.Worker) (user []byte, at time.Time, err error) {
	user, nanos, timed, err := w.Identify(&r.Record)
	if timed {
		return user, time.Unix(0, nanos), err
	}
	return user, time.UnixMilli(r.Timestamp), err
}

// Kind is a reason, with the stage that gave it if one did.
type Kind struct{ Reason, Stage string }

// Kind returns the reject's kind.
func (r *Reject) Kind() Kind { return Kind{string(r.Reason), string(r.Stage)} }

// Counts counts rejects by kind.
type Counts map[Kind]int64

// Total adds up all kinds.
func (c Counts) Total() (total int64) {
	for _, count := range c {
		total += count
	}
	return total
}

// Rows lists the counts for display.Table.
func (c Counts) Rows() (rows [][]string) {
	for _, kind := range slices.SortedFunc(maps.Keys(c), func(a, b Kind) int { return strings.Compare(a.Reason+" "+a.Stage, b.Reason+" "+b.Stage) }) {
		what := display.Text(kind.Reason)
		if kind.Stage != "" {
			what += " in stage " + display.Text(kind.Stage)
		}
		rows = append(rows, []string{strconv.FormatInt(c[kind], 10), what})
	}
	return rows
}
