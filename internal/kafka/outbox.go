package kafka

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

// batchBytes is the size at which a batch is full, if its topic allows that much.
const batchBytes = 1<<20 - 1<<10

// Destination is a topic and what it takes.
type Destination struct {
	Topic
	MaxBytes  int           // of one batch, as it is sent
	MaxAge    time.Duration // how far a timestamp may lie behind the broker's clock; 0 for any
	MaxLead   time.Duration // and how far ahead
	Compacted bool          // so it takes no record without a key
	Codec     *Codec        // nil: as the records came
}

// Outbox collects the records of the next transaction.
type Outbox struct {
	writers []*Writer
	bytes   atomic.Int64
}

// Bytes is about how much has been written since the last Cut.
func (o *Outbox) Bytes() int64 { return o.bytes.Load() }

// Cut empties the outbox, and returns each partition's batches in order. No
// write may be under way.
func (o *Outbox) Cut() []*Batch {
	var batches []*Batch
	for _, w := range o.writers {
		for i := range w.lanes {
			if l := &w.lanes[i]; len(l.batches) > 0 {
				l.usual = min(len(l.batches[0].bytes), batchBytes)
				batches, l.batches = append(batches, l.batches...), nil
			}
		}
	}
	o.bytes.Store(0)
	return batches
}

// Writer adds records for one topic to an Outbox. It is safe for concurrent use.
type Writer struct {
	Destination
	outbox  *Outbox
	lanes   []lane
	numbers []int // 0, 1, 2 ..., as the balancer wants them
}

type lane struct {
	mu      sync.Mutex
	batches []*Batch
	usual   int // the size of the last transaction's first batch, so that the next rarely has to grow
}

// Writer opens the outbox to a topic.
func (o *Outbox) Writer(to Destination) *Writer {
	w := &Writer{Destination: to, outbox: o, lanes: make([]lane, to.Partitions), numbers: make([]int, to.Partitions)}
	for i := range w.numbers {
		w.numbers[i] = i
	}
	o.writers = append(o.writers, w)
	return w
}

// PartitionFor returns the partition to which the Java client would send a key.
func (w *Writer) PartitionFor(key []byte) int32 {
	return int32(kafkago.Murmur2Balancer{Consistent: true}.Balance(kafkago.Message{Key: key}, w.numbers...))
}

func (w *Writer) codecFor(arrived Codec) Codec {
	if w.Codec != nil {
		return *w.Codec
	}
	return arrived
}

// Write adds records to a partition. They must be ones that the topic takes (see Gate).
func (w *Writer) Write(partition int32, codec Codec, records ...record.Record) {
	codec = w.codecFor(codec)
	full := min(w.MaxBytes, batchBytes)
	l := &w.lanes[partition]
	l.mu.Lock()
	defer l.mu.Unlock()

	var open *Batch
	if n := len(l.batches); n > 0 {
		open = l.batches[n-1]
		if open.codec == Uncompressed { // where producers differ, one that compresses wins
			open.codec = codec
		}
	}
	total := 0
	for i := range records {
		size := roughSize(&records[i])
		if open == nil || len(open.bytes)+size > full {
			if open != nil {
				l.usual = min(len(open.bytes), batchBytes)
			}
			open = newBatch(Partition{w.Name, partition}, codec, l.usual)
			l.batches = append(l.batches, open)
		}
		open.append(&records[i])
		total += size
	}
	w.outbox.bytes.Add(int64(total))
}

// Tray sorts one goroutine's records by partition, so that each partition is
// locked once for many records.
type Tray struct {
	*Writer
	piles [][]record.Record
	used  []int32
}

// Tray returns a new, empty tray.
func (w *Writer) Tray() *Tray { return &Tray{Writer: w, piles: make([][]record.Record, w.Partitions)} }

// Add keeps r, whose bytes must stay as they are until Flush.
func (t *Tray) Add(partition int32, r *record.Record) {
	if len(t.piles[partition]) == 0 {
		t.used = append(t.used, partition)
	}
	t.piles[partition] = append(t.piles[partition], *r)
}

// Flush writes what was added.
func (t *Tray) Flush(codec Codec) {
	for _, partition := range t.used {
		t.Write(partition, codec, t.piles[partition]...)
		clear(t.piles[partition]) // or they would keep a response from being collected
		t.piles[partition] = t.piles[partition][:0]
	}
	t.used = t.used[:0]
}

// Gate tells which records a topic takes at one moment. A broker refuses a whole
// batch for one record, so they are asked about beforehand.
type Gate struct {
	writer         *Writer
	codec          Codec
	oldest, newest int64
}

// Gate returns the topic's gate for records that came in this codec.
func (w *Writer) Gate(codec Codec, now time.Time) Gate {
	g := Gate{writer: w, codec: w.codecFor(codec), oldest: math.MinInt64, newest: math.MaxInt64}
	if w.MaxAge > 0 {
		// The record ages on its way to the broker.
		g.oldest = now.Add(min(w.MaxAge/10, time.Minute) - w.MaxAge).UnixMilli()
	}
	if w.MaxLead > 0 {
		g.newest = now.Add(w.MaxLead).UnixMilli()
	}
	return g
}

// Clear is the quick test: the topic surely takes r.
func (g *Gate) Clear(r *record.Record) bool {
	return batchHeaderSize+roughSize(r) <= g.writer.MaxBytes &&
		r.Timestamp >= g.oldest && r.Timestamp <= g.newest && (r.Key != nil || !g.writer.Compacted)
}

// Refusal says why the topic does not take r, or is empty if it does.
func (g *Gate) Refusal(r *record.Record) string {
	w := g.writer
	switch {
	case g.Clear(r):
		return ""
	case r.Key == nil && w.Compacted:
		return fmt.Sprintf("it has no key, and topic %s is compacted", w.Name)
	case r.Timestamp != record.NoTimestamp && (r.Timestamp < g.oldest || r.Timestamp > g.newest):
		return fmt.Sprintf("its timestamp %s is outside what topic %s takes",
			time.UnixMilli(r.Timestamp).UTC().Format(time.RFC3339Nano), w.Name)
	}
	// The limit is on the batch as sent, and Write gives a record this large its own.
	alone := newBatch(Partition{}, g.codec, batchHeaderSize+roughSize(r))
	defer alone.release()
	alone.append(r)
	alone.compress()
	if len(alone.bytes) > w.MaxBytes {
		return fmt.Sprintf("it takes %d bytes, and topic %s allows %d", len(alone.bytes), w.Name, w.MaxBytes)
	}
	return ""
}
