package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

// encoded builds a batch with kmsg's encoder. Each record is an offset, which is also its value.
func encoded(batch kmsg.RecordBatch, offsets ...int64) []byte {
	for _, offset := range offsets {
		r := kmsg.Record{OffsetDelta: int32(offset - batch.FirstOffset), Value: fmt.Append(nil, offset)}
		if batch.Attributes&controlBit != 0 {
			r.Key, r.OffsetDelta = []byte{0, 0, 0, byte(offset)}, 0
		}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		batch.Records = r.AppendTo(batch.Records)
		batch.LastOffsetDelta = max(batch.LastOffsetDelta, r.OffsetDelta)
		batch.NumRecords++
	}
	batch.Magic, batch.Length = 2, int32(batchHeaderSize-lengthEnd+len(batch.Records))
	return withChecksum(batch.AppendTo(nil))
}

func withChecksum(raw []byte) []byte {
	binary.BigEndian.PutUint32(raw[crcAt:], crc32.Checksum(raw[crcEnd:], castagnoli))
	return raw
}

func decodeAll(from int64, response *kmsg.FetchResponseTopicPartition) (records []record.Record, offsets []int64, f *Fetched, err error) {
	f = newFetched(Partition{}, from, response)
	err = new(Decoder).Decode(f, func() bool { return true }, func(g *Group) error {
		for _, r := range g.Records {
			records = append(records, record.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), Headers: bytes.Clone(r.Headers), Timestamp: r.Timestamp})
		}
		offsets = append(offsets, g.Offsets...)
		return nil
	})
	return records, offsets, f, err
}

func TestDecodeSkipsGapsEmptyBatchesAndAbortedRecords(t *testing.T) {
	const abort, commit = 0, 1
	by := func(producer, first int64, control int16) kmsg.RecordBatch {
		return kmsg.RecordBatch{FirstOffset: first, ProducerID: producer, Attributes: transactionalBit | control}
	}
	last := encoded(kmsg.RecordBatch{FirstOffset: 60}, 60)
	_, offsets, f, err := decodeAll(2, &kmsg.FetchResponseTopicPartition{
		AbortedTransactions: []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 7, FirstOffset: 46}, {ProducerID: 7, FirstOffset: 40}},
		RecordBatches: slices.Concat(
			encoded(kmsg.RecordBatch{LastOffsetDelta: 9}, 0, 1, 4, 7),
			encoded(kmsg.RecordBatch{FirstOffset: 10, LastOffsetDelta: 9}),
			encoded(kmsg.RecordBatch{FirstOffset: 20, LastOffsetDelta: 9}),
			encoded(by(7, 40, 0), 40), encoded(by(8, 41, 0), 41), encoded(by(7, 42, controlBit), abort),
			encoded(by(7, 43, 0), 43), encoded(by(7, 44, controlBit), commit), encoded(by(8, 45, controlBit), commit),
			encoded(by(7, 46, 0), 46), encoded(by(7, 47, controlBit), abort),
			encoded(kmsg.RecordBatch{FirstOffset: 50, LastOffsetDelta: 4}),
			last[:len(last)-1],
		),
	})
	if want := []int64{4, 7, 41, 43}; err != nil || !slices.Equal(offsets, want) || f.From != 55 || f.To != 55 {
		t.Errorf("got %v, %v, ending at %d and %d; want %v, ending at 55", offsets, err, f.From, f.To, want)
	}
}

func TestLogAppendTimeReplacesTheSendersTime(t *testing.T) {
	batch := encoded(kmsg.RecordBatch{Attributes: logAppendTimeBit, FirstTimestamp: 5, MaxTimestamp: 900}, 0)
	if records, _, _, err := decodeAll(0, &kmsg.FetchResponseTopicPartition{RecordBatches: batch}); err != nil || records[0].Timestamp != 900 {
		t.Errorf("got %v, %v", records, err)
	}
}

func TestDecodeRefusesWhatItCannotTrust(t *testing.T) {
	good, damaged, old := encoded(kmsg.RecordBatch{}, 0), encoded(kmsg.RecordBatch{FirstOffset: 1}, 1), encoded(kmsg.RecordBatch{FirstOffset: 1}, 1)
	damaged[len(damaged)-2]++
	old[magicAt] = 1
	for want, bad := range map[string][]byte{
		"checksum":  damaged,
		"format v1": old,
		"malformed": encoded(kmsg.RecordBatch{FirstOffset: 1, NumRecords: 1 << 30}),
		"codec 7":   encoded(kmsg.RecordBatch{FirstOffset: 1, Attributes: 7}, 1),
	} {
		_, offsets, _, err := decodeAll(0, &kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(good, bad)})
		unreadable, ok := errors.AsType[*UnreadableError](err)
		if !ok || unreadable.Offset != 1 || !bytes.Contains([]byte(err.Error()), []byte(want)) || len(offsets) != 1 {
			t.Errorf("got %v and %v, want the good record and then an error with %q", offsets, err, want)
		}
	}
}

func TestDecompressionIsLimited(t *testing.T) {
	bomb := make([]byte, MaxBatch+1)
	for codec := Gzip; codec <= Zstd; codec++ {
		if _, err := codec.decompress(make([]byte, 0, MaxBatch+bytes.MinRead+1), codec.compress(nil, bomb)); !errors.Is(err, errBatchTooLarge) {
			t.Errorf("codec %d: got %v", codec, err)
		}
	}
}

func TestJavaSnappyIsRead(t *testing.T) {
	text := bytes.Repeat([]byte("several blocks of it "), 10000)
	if got, err := Snappy.decompress([]byte("kept"), xerial.Encode(nil, text)); err != nil || string(got) != "kept"+string(text) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}

func randomRecords(random *rand.Rand) []record.Record {
	field := func() []byte {
		if random.IntN(5) == 0 {
			return nil
		}
		return bytes.Repeat([]byte{byte(random.Int())}, random.IntN(1<<random.IntN(15)))
	}
	records := make([]record.Record, 1+random.IntN(600))
	for i := range records {
		records[i] = record.Record{Key: field(), Value: field(), Headers: record.Headers{}, Timestamp: random.Int64N(1 << random.IntN(43))}
		for range random.IntN(3) {
			records[i].Headers = records[i].Headers.Append(fmt.Sprint(random.IntN(9)), field())
		}
	}
	return records
}

func sealed(codec Codec, records []record.Record) []byte {
	batch := newBatch(Partition{}, codec, 0)
	for i := range records {
		batch.append(&records[i])
	}
	batch.compress()
	batch.seal(1, 0)
	return batch.bytes
}

func TestBatchesReadTheSameHereAndInFranzGo(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		want := randomRecords(random)
		response := &kmsg.FetchResponseTopicPartition{RecordBatches: sealed(Codec(seed%5), want)}
		if got, _, _, err := decodeAll(0, response); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: our decoder differs (%v)", seed, err)
		}
		theirs, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, response, kgo.DefaultDecompressor(), nil)
		var got []record.Record
		for _, r := range theirs.Records {
			headers := record.Headers{}
			for _, h := range r.Headers {
				headers = headers.Append(h.Key, h.Value)
			}
			got = append(got, record.Record{Key: r.Key, Value: r.Value, Headers: headers, Timestamp: r.Timestamp.UnixMilli()})
		}
		if theirs.Err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: franz-go's decoder differs (%v)", seed, theirs.Err)
		}
	}
}

// FuzzDecode mends the first batch's checksum, so that the fuzzer gets past it.
// Whatever is decoded must come through another encoding unchanged.
func FuzzDecode(f *testing.F) {
	for codec := Uncompressed; codec <= Zstd; codec++ {
		f.Add(sealed(codec, []record.Record{{Key: []byte("k"), Headers: record.Headers{}.Append("h", nil)}, {Value: make([]byte, 300)}}))
	}
	f.Add(encoded(kmsg.RecordBatch{Attributes: transactionalBit | controlBit}, 0))
	f.Fuzz(func(t *testing.T, raw []byte) {
		raw = bytes.Clone(raw)
		if first, _, ok := cutBatch(raw); ok && len(first) >= batchHeaderSize {
			withChecksum(first)
		}
		records, _, _, _ := decodeAll(0, &kmsg.FetchResponseTopicPartition{RecordBatches: raw})
		if len(records) == 0 {
			return
		}
		again, _, _, err := decodeAll(0, &kmsg.FetchResponseTopicPartition{RecordBatches: sealed(Uncompressed, records)})
		if err != nil || !reflect.DeepEqual(again, records) {
			t.Errorf("%v became %v (%v)", records, again, err)
		}
	})
}
