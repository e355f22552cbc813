package kafka

import (
	"encoding/binary"
	"math/bits"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

// recordOverhead is the most that a record takes beside its key, value and headers.
const recordOverhead = 5 + 1 + 10 + 5 + 5 + 5 + 5

// Batch is encoded records on their way to one partition.
type Batch struct {
	partition         Partition
	codec             Codec
	bytes             []byte // room for the header, then the records
	count, sequence   int32
	firstTime, latest int64
}

func newBatch(p Partition, codec Codec, size int) *Batch {
	return &Batch{partition: p, codec: codec, bytes: getBuffer(size)[:batchHeaderSize]}
}

// roughSize is at least what r takes in a batch.
func roughSize(r *record.Record) int {
	return recordOverhead + len(r.Key) + len(r.Value) + len(r.Headers)
}

func varintSize(n int64) int {
	return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7
}

func (b *Batch) append(r *record.Record) {
	if b.count == 0 {
		b.firstTime, b.latest = r.Timestamp, r.Timestamp
	}
	b.latest = max(b.latest, r.Timestamp)
	timeDelta := r.Timestamp - b.firstTime
	headerCount, _ := countHeaders(r.Headers)
	// A null's length of -1 takes one byte, like an empty field's.
	size := 1 + varintSize(timeDelta) + varintSize(int64(b.count)) +
		varintSize(int64(len(r.Key))) + len(r.Key) + varintSize(int64(len(r.Value))) + len(r.Value) +
		varintSize(headerCount) + len(r.Headers)

	out := b.bytes
	if needed := len(out) + size + binary.MaxVarintLen32; needed > cap(out) {
		out = append(getBuffer(needed), out...)
		putBuffer(b.bytes)
	}
	out = append(binary.AppendVarint(out, int64(size)), 0)
	out = binary.AppendVarint(out, timeDelta)
	out = binary.AppendVarint(out, int64(b.count))
	out = record.AppendBytes(out, r.Key)
	out = record.AppendBytes(out, r.Value)
	b.bytes = append(binary.AppendVarint(out, headerCount), r.Headers...)
	b.count++
}

// compress applies the batch's codec, unless that would make it longer: it was
// filled to fit its topic as it is.
func (b *Batch) compress() {
	if b.codec == Uncompressed {
		return
	}
	packed := b.codec.compress(getBuffer(len(b.bytes))[:batchHeaderSize], b.bytes[batchHeaderSize:])
	if len(packed) < len(b.bytes) {
		b.bytes, packed = packed, b.bytes
	} else {
		b.codec = Uncompressed
	}
	putBuffer(packed)
}

// seal writes the header of a numbered and compressed batch, which makes it part of a transaction.
func (b *Batch) seal(producerID int64, epoch int16) {
	header := kmsg.RecordBatch{
		Length: int32(len(b.bytes) - lengthEnd), PartitionLeaderEpoch: -1, Magic: 2,
		Attributes: int16(b.codec) | transactionalBit, LastOffsetDelta: b.count - 1,
		FirstTimestamp: b.firstTime, MaxTimestamp: b.latest,
		ProducerID: producerID, ProducerEpoch: epoch, FirstSequence: b.sequence, NumRecords: b.count,
	}
	header.AppendTo(b.bytes[:0])
	binary.BigEndian.PutUint32(b.bytes[crcAt:], checksum(b.bytes[crcEnd:]))
}

func (b *Batch) release() {
	putBuffer(b.bytes)
	b.bytes = nil
}
