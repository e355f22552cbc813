// Package rekey brings each user's records into one partition, through an
// internal topic, without letting the windows there forget too soon.
//
// The input's partitions may be hours apart in event time, as when a backlog
// drains. So each has a clock of its own (Source), and tells it to every
// partition of the re-key topic in a marker behind its records. There the
// windows forget by the slowest (Clocks). To bound their memory, a source that
// runs far ahead of the others waits (Pace).
package rekey

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

// The first header of each record in the re-key topic says what it is.
// docs/state-log.md describes both kinds.
const (
	originHeader = "dedup.from"
	markerHeader = "dedup.clocks"
)

// maxSources is far above the partitions that a topic can have.
const maxSources = 1 << 20

// ErrForeign is a record in the re-key topic that we did not put there.
var ErrForeign = errors.New("it holds a record that dedupconsumer did not write")

// Wrap gives r a header with its origin. The new headers are appended to
// scratch, which is returned.
func Wrap(scratch []byte, r *record.Record, origin record.Origin) []byte {
	var value [2 * binary.MaxVarintLen64]byte
	encoded := binary.AppendVarint(binary.AppendVarint(value[:0], int64(origin.Partition)), origin.Offset)
	start := len(scratch)
	scratch = append(record.Headers(scratch).Append(originHeader, encoded), r.Headers...)
	r.Headers = scratch[start:]
	return scratch
}

// Unwrap undoes Wrap. If r is a marker instead, it returns its contents for Clocks.Apply.
func Unwrap(r *record.Record) (origin record.Origin, marker []byte, err error) {
	name, value, rest, _ := r.Headers.Next()
	if string(name) == markerHeader && value != nil {
		return origin, value, nil
	}
	in := kbin.Reader{Src: value}
	origin = record.Origin{Partition: in.Varint(), Offset: in.Varlong()}
	if string(name) != originHeader || !in.Ok() || origin.Partition < 0 {
		return origin, nil, ErrForeign
	}
	r.Headers = rest
	return origin, nil, nil
}

// Promise says that a source has sent everything up to a time in milliseconds,
// late records aside.
type Promise struct {
	Source int32
	Clock  int64
}

// Marker makes the record that tells promises to a partition of the re-key
// topic. Sources is how many partitions the input has.
func Marker(sources int, promises []Promise, now time.Time) record.Record {
	value := binary.AppendVarint(nil, int64(sources))
	for _, promise := range promises {
		value = binary.AppendVarint(binary.AppendVarint(value, int64(promise.Source)), promise.Clock)
	}
	return record.Record{Headers: record.Headers(nil).Append(markerHeader, value), Timestamp: now.UnixMilli()}
}

// Clocks holds each source's latest promise, or Unknown.
type Clocks []int64

// Apply takes in a marker.
func (c *Clocks) Apply(marker []byte) error {
	in := kbin.Reader{Src: marker}
	sources := int(in.Varint())
	if sources > maxSources {
		return ErrForeign
	}
	for len(*c) < sources {
		*c = append(*c, Unknown)
	}
	for len(in.Src) > 0 {
		source, clock := int(in.Varint()), in.Varlong()
		if !in.Ok() || source < 0 || source >= len(*c) {
			return ErrForeign
		}
		(*c)[source] = clock
	}
	return nil
}

// Slowest returns the least promise in Unix nanoseconds, once every source has made one.
func (c Clocks) Slowest() (int64, bool) {
	if len(c) == 0 {
		return 0, false
	}
	slowest := slices.Min(c)
	return slowest * int64(time.Millisecond), slowest != Unknown
}
