package statelog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Version is the format that this release writes. docs/state-log.md describes it.
const Version = 1

const magic = "DDS"

// The bits of an entry's flags.
const (
	firstFlag = 1 << iota
	wholeFlag
	forwardedFlag
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errDamaged = errors.New("it is damaged, or was not written by dedupconsumer")
	errNewer   = errors.New("it was written by a newer release")
)

// Checkpoint is what a partition's state covers.
type Checkpoint struct {
	Next       int64    // the first offset that it does not cover
	TopicID    [16]byte // of the topic that the offset is in
	Partitions int      // how many that topic had
	Born       int      // and how many it had when this state began
	Forwarded  bool     // the records were re-keyed, not judged here
	Clocks     []int64  // in the re-key topic: each source partition's clock, in milliseconds
}

// Place identifies an entry.
type Place struct {
	Lineage  uint64 // random; changes when the state starts again from nothing
	Sequence int64  // counts entries, so that a gap shows
	Floor    int64  // the offset in the state log before which nothing is needed
}

// entry is one record of the state log. Each repeats everything but the piece,
// so that trimming loses none of it.
type entry struct {
	Place
	Checkpoint
	first bool   // of its transaction; the log is cut only before these
	whole bool   // this transaction's pieces replace all earlier ones
	piece []byte // from pipeline.Partition.Save; empty where there are no windows
}

func (e *entry) appendTo(dst []byte) []byte {
	start := len(dst)
	dst = append(append(dst, magic...), Version, bit(e.first, firstFlag)|bit(e.whole, wholeFlag)|bit(e.Forwarded, forwardedFlag))
	dst = binary.BigEndian.AppendUint64(dst, e.Lineage)
	dst = append(dst, e.TopicID[:]...)
	for _, n := range [...]int64{e.Sequence, e.Floor, e.Next, int64(e.Partitions), int64(e.Born), int64(len(e.Clocks))} {
		dst = binary.AppendVarint(dst, n)
	}
	previous := int64(0)
	for _, clock := range e.Clocks {
		dst, previous = binary.AppendVarint(dst, clock-previous), clock
	}
	dst = append(dst, e.piece...)
	return binary.BigEndian.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

func bit(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

func parseEntry(value []byte) (e entry, err error) {
	end := len(value) - crc32.Size
	if end <= len(magic) || string(value[:len(magic)]) != magic || crc32.Checksum(value[:end], castagnoli) != binary.BigEndian.Uint32(value[end:]) {
		return e, errDamaged
	}
	r := kbin.Reader{Src: value[len(magic):end]}
	if version := byte(r.Int8()); version > Version {
		return e, fmt.Errorf("%w: its format is version %d, and this release reads up to %d", errNewer, version, Version)
	}
	flags := r.Int8()
	e.first, e.whole, e.Forwarded = flags&firstFlag != 0, flags&wholeFlag != 0, flags&forwardedFlag != 0
	e.Lineage, e.TopicID = uint64(r.Int64()), r.Uuid()
	e.Sequence, e.Floor, e.Next = r.Varlong(), r.Varlong(), r.Varlong()
	e.Partitions, e.Born = int(r.Varint()), int(r.Varint())
	clock := int64(0)
	for count := r.Varint(); count > 0 && r.Ok(); count-- {
		clock += r.Varlong()
		e.Clocks = append(e.Clocks, clock)
	}
	if !r.Ok() {
		return e, errDamaged
	}
	e.piece = r.Src
	return e, nil
}
