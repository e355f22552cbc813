package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

// Places in a record batch's header, and the bits of its attributes.
const (
	lengthAt        = 8
	lengthEnd       = 12
	magicAt         = 16
	crcAt           = 17
	crcEnd          = 21
	lastDeltaAt     = 23
	batchHeaderSize = 61

	codecBits        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

const (
	// groupSize keeps a group's records in the processor's cache from reading to writing.
	groupSize = 256
	// groupBytes ends a group of large records early, for the same reason.
	groupBytes = 256 << 10
	// keptScratch is the largest decompression buffer that a Decoder holds on to.
	keptScratch = 16 << 20
)

var errMalformed = errors.New("its records are malformed")

// UnreadableError is a batch that cannot be decoded.
type UnreadableError struct {
	Partition Partition
	Offset    int64
	Cause     error
}

func (e *UnreadableError) Error() string {
	return fmt.Sprintf("the batch at %v/%d cannot be read: %v", e.Partition, e.Offset, e.Cause)
}

// Group is a run of committed records from one partition. It is valid only
// during the call that it is passed to.
type Group struct {
	Records []record.Record
	Offsets []int64
	Codec   Codec // how they were compressed
}

// Decoder turns fetched bytes into records. The zero value is ready, and serves
// one goroutine.
type Decoder struct {
	group    Group
	bytes    int    // the size of the group's records
	inflated []byte // what the group's compressed batches decompressed to
}

// Decode passes f's committed records to each, in order, and advances f.From
// past them. It stops between two batches once more returns false. After an
// error f is of no further use.
func (d *Decoder) Decode(f *Fetched, more func() bool, each func(*Group) error) error {
	defer d.reset()
	for more() {
		raw, rest, ok := cutBatch(f.batches)
		if !ok {
			break
		}
		if err := d.decodeBatch(f, raw, each); err != nil {
			return err
		}
		f.batches, f.From = rest, max(f.From, batchEnd(raw))
	}
	return d.flush(each)
}

func (d *Decoder) reset() {
	d.group.Records, d.group.Offsets, d.bytes = d.group.Records[:0], d.group.Offsets[:0], 0
	if cap(d.inflated) > keptScratch {
		d.inflated = nil
	}
}

func (d *Decoder) flush(each func(*Group) error) error {
	if len(d.group.Records) == 0 {
		return nil
	}
	defer d.reset()
	return each(&d.group)
}

// cutBatch splits off the first batch. A response may end in part of one.
func cutBatch(batches []byte) (raw, rest []byte, ok bool) {
	if len(batches) <= magicAt {
		return nil, nil, false
	}
	size := lengthEnd + int64(binary.BigEndian.Uint32(batches[lengthAt:]))
	if size > int64(len(batches)) {
		return nil, nil, false
	}
	return batches[:size], batches[size:], true
}

// batchEnd is the offset after a batch. Compaction can remove a batch's last
// records, or all of them, so only its header tells.
func batchEnd(raw []byte) int64 {
	end := int64(binary.BigEndian.Uint64(raw)) + 1
	if len(raw) >= batchHeaderSize && raw[magicAt] == 2 {
		end += int64(int32(binary.BigEndian.Uint32(raw[lastDeltaAt:])))
	}
	return end
}

func (d *Decoder) decodeBatch(f *Fetched, raw []byte, each func(*Group) error) error {
	var batch kmsg.RecordBatch
	unreadable := func(cause error) error {
		if err := d.flush(each); err != nil {
			return err
		}
		return &UnreadableError{f.Partition, int64(binary.BigEndian.Uint64(raw)), cause}
	}
	switch {
	case len(raw) > magicAt && raw[magicAt] != 2:
		return unreadable(fmt.Errorf("it is in message format v%d, and only v2 (Kafka 0.11 and later) is supported", raw[magicAt]))
	case batch.ReadFrom(raw) != nil:
		return unreadable(errMalformed)
	case checksum(raw[crcEnd:]) != uint32(batch.CRC):
		return unreadable(errors.New("its checksum is wrong"))
	case !f.committed(&batch) || batch.NumRecords == 0:
		return nil
	}

	codec := Codec(batch.Attributes & codecBits)
	if codec != d.group.Codec || len(d.inflated) > groupBytes {
		if err := d.flush(each); err != nil {
			return err
		}
		d.group.Codec = codec
	}
	body := batch.Records
	if codec != Uncompressed {
		if len(d.group.Records) == 0 {
			d.inflated = d.inflated[:0]
		}
		inflated, err := codec.decompress(d.inflated, body)
		if err != nil {
			return unreadable(err)
		}
		body, d.inflated = inflated[len(d.inflated):], inflated
	}

	for range batch.NumRecords {
		size := len(body)
		var ok bool
		if body, ok = d.decodeRecord(&batch, body, f.From); !ok {
			return unreadable(errMalformed)
		}
		if d.bytes += size - len(body); len(d.group.Records) == groupSize || d.bytes > groupBytes {
			if err := d.flush(each); err != nil {
				return err
			}
		}
	}
	if len(body) > 0 {
		return unreadable(errMalformed)
	}
	return nil
}

// decodeRecord adds the first record of body to the group, unless it lies
// before from: a fetch starts at a batch's beginning, whatever was asked for.
func (d *Decoder) decodeRecord(batch *kmsg.RecordBatch, body []byte, from int64) (rest []byte, ok bool) {
	fields, rest, ok := record.CutBytes(body)
	if !ok || len(fields) == 0 {
		return nil, false
	}
	fields = fields[1:] // attributes, of which none is defined
	timeDelta, n := record.Varint(fields)
	if n <= 0 {
		return nil, false
	}
	offsetDelta, m := record.Varint(fields[n:])
	if m <= 0 {
		return nil, false
	}
	key, fields, keyOK := record.CutBytes(fields[n+m:])
	value, fields, valueOK := record.CutBytes(fields)
	count, n := record.Varint(fields)
	if !keyOK || !valueOK || n <= 0 {
		return nil, false
	}
	headers := record.Headers(fields[n:])
	if found, whole := countHeaders(headers); !whole || found != count {
		return nil, false
	}

	if offset := batch.FirstOffset + offsetDelta; offset >= from {
		timestamp := batch.FirstTimestamp + timeDelta
		if batch.Attributes&logAppendTimeBit != 0 {
			timestamp = batch.MaxTimestamp
		}
		d.group.Records = append(d.group.Records, record.Record{Key: key, Value: value, Headers: headers, Timestamp: timestamp})
		d.group.Offsets = append(d.group.Offsets, offset)
	}
	return rest, true
}

func countHeaders(headers record.Headers) (count int64, whole bool) {
	for whole = true; whole && len(headers) > 0; count++ {
		_, _, headers, whole = headers.Next()
	}
	return count, whole
}

// committed reports whether a batch holds records that a read_committed reader
// sees. It must be asked about each batch in order.
func (f *Fetched) committed(batch *kmsg.RecordBatch) bool {
	for len(f.aborted) > 0 && f.aborted[0].FirstOffset <= batch.FirstOffset+int64(batch.LastOffsetDelta) {
		if f.aborting == nil {
			f.aborting = map[int64]bool{}
		}
		f.aborting[f.aborted[0].ProducerID] = true
		f.aborted = f.aborted[1:]
	}
	if batch.Attributes&controlBit != 0 {
		if isAbortMarker(batch) {
			delete(f.aborting, batch.ProducerID)
		}
		return false
	}
	return batch.Attributes&transactionalBit == 0 || !f.aborting[batch.ProducerID]
}

// isAbortMarker reads a control record's key: a version, then 0 for abort.
func isAbortMarker(batch *kmsg.RecordBatch) bool {
	var marker kmsg.Record
	return marker.ReadFrom(batch.Records) == nil && len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == 0
}
