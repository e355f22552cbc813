package rolling

import (
	"encoding/binary"
	"errors"
)

// ErrDamaged means that saved state cannot be read.
var ErrDamaged = errors.New("state is cut short or damaged")

const keyBytes = 12

func appendUvarints(dst []byte, values ...uint64) []byte {
	for _, v := range values {
		dst = binary.AppendUvarint(dst, v)
	}
	return dst
}

func appendKey(dst []byte, k Key) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(k.b)<<32|uint64(k.a))
	return binary.LittleEndian.AppendUint32(dst, k.c)
}

// The low two bits of a delta name its unit. Most streams have whole
// milliseconds, which then take one byte where nanoseconds would take three.
const (
	unitMilli = iota
	unitMicro
	unitNano
	unitWide // too large to share a varint with the unit: 8 bytes follow
)

// appendDelta encodes a difference of times.
func appendDelta(dst []byte, d int64) []byte {
	unit := uint64(unitNano)
	switch {
	case d%1e6 == 0:
		d, unit = d/1e6, unitMilli
	case d%1e3 == 0:
		d, unit = d/1e3, unitMicro
	case d<<2>>2 != d:
		return binary.LittleEndian.AppendUint64(append(dst, unitWide), uint64(d))
	}
	return binary.AppendUvarint(dst, uint64(d<<1^d>>63)<<2|unit)
}

// Reader decodes saved state. After a failure it returns zeros, so that a
// caller can check Err once.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a reader of b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Err returns ErrDamaged if any read has failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrDamaged
	}
	return nil
}

// Len returns how many bytes are left.
func (r *Reader) Len() int { return len(r.rest) }

func (r *Reader) fail() { r.rest, r.failed = nil, true }

// Uvarint reads an unsigned varint.
func (r *Reader) Uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Bytes reads n bytes. It returns nil if there are fewer.
func (r *Reader) Bytes(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

// Uint64 reads a little-endian number.
func (r *Reader) Uint64() uint64 {
	if b := r.Bytes(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Uint32 reads a little-endian number.
func (r *Reader) Uint32() uint32 {
	if b := r.Bytes(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

func (r *Reader) key() Key { return MakeKey(r.Uint64(), uint64(r.Uint32())) }

func (r *Reader) delta() int64 {
	v := r.Uvarint()
	d := int64(v>>3) ^ -int64(v>>2&1)
	switch v & 3 {
	case unitMilli:
		return d * 1e6
	case unitMicro:
		return d * 1e3
	case unitWide:
		return int64(r.Uint64())
	}
	return d
}
