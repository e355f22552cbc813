// Package record defines the one shape that an event has everywhere in the
// program, whether it came from Kafka or from a line of a file.
package record

import (
	"encoding/binary"
	"iter"
)

// NoTimestamp is Kafka's value for a record that has no timestamp.
const NoTimestamp = -1

// Record is a view of one event. Its slices point into the buffer that it was
// read from, and a nil slice is Kafka's null, which is not the same as empty.
type Record struct {
	Key, Value []byte
	Headers    Headers
	Timestamp  int64 // Unix milliseconds, or NoTimestamp
}

// Origin is where a record lies in the input topic.
type Origin struct {
	Partition int32
	Offset    int64
}

// Headers holds a record's headers as Kafka encodes them, less the leading
// count, so that forwarding them is one copy and ignoring them is free.
type Headers []byte

// Append adds a header. A nil value is null.
func (h Headers) Append(name string, value []byte) Headers {
	h = append(binary.AppendVarint(h, int64(len(name))), name...)
	return AppendBytes(h, value)
}

// All yields each header's name and value in order. It stops at the first
// header that is cut short.
func (h Headers) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := h; len(rest) > 0; {
			name, value, after, ok := rest.Next()
			if !ok || !yield(name, value) {
				return
			}
			rest = after
		}
	}
}

// Next splits off the first header.
func (h Headers) Next() (name, value []byte, rest Headers, ok bool) {
	if name, rest, ok = CutBytes(h); !ok {
		return nil, nil, nil, false
	}
	value, rest, ok = CutBytes(rest)
	return name, value, rest, ok
}

// Last returns the value of the last header with this name, or nil.
func (h Headers) Last(name string) []byte {
	var last []byte
	for n, value := range h.All() {
		if string(n) == name {
			last = value
		}
	}
	return last
}

// AppendBytes appends b behind its varint length, which is -1 for nil.
func AppendBytes(dst, b []byte) []byte {
	if b == nil {
		return append(dst, 1)
	}
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

// Varint is binary.Varint with a short cut for one and two bytes, which nearly
// every length and delta in a batch takes.
func Varint(src []byte) (int64, int) {
	if len(src) < 2 || src[0]&src[1] >= 0x80 {
		return binary.Varint(src)
	}
	zigzag, n := int64(src[0]), 1
	if zigzag >= 0x80 {
		zigzag, n = zigzag&0x7f|int64(src[1])<<7, 2
	}
	return zigzag>>1 ^ -(zigzag & 1), n
}

// CutBytes undoes AppendBytes.
func CutBytes(src []byte) (b, rest []byte, ok bool) {
	size, n := Varint(src)
	if n <= 0 || size < -1 || size > int64(len(src)-n) {
		return nil, nil, false
	}
	if size < 0 {
		return nil, src[n:], true
	}
	end := n + int(size)
	return src[n:end:end], src[end:], true
}
