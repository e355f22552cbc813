package rolling

import "unsafe"

// entry is one remembered record. Its time is kept in halves so that the
// struct needs no padding.
type entry struct {
	key       Key
	low, high uint32
}

func makeEntry(k Key, t int64) entry { return entry{k, uint32(t), uint32(t >> 32)} }

func (e entry) time() int64 { return int64(e.high)<<32 | int64(e.low) }

const chunkLen = 512

type chunk[T any] [chunkLen]T

// deque holds entries in arrival order. Each has a position that never
// changes, and those in [head, tail) are live. The zero value is empty.
type deque[T any] struct {
	head, tail uint64
	chunks     []*chunk[T] // circular; the length is a power of two
	spare      *chunk[T]   // so that a steady flow allocates nothing
	held       int         // chunks allocated, with the spare
}

func (d *deque[T]) len() int { return int(d.tail - d.head) }

func (d *deque[T]) bytes() int64 {
	return int64(d.held)*int64(unsafe.Sizeof(chunk[T]{})) + int64(len(d.chunks))*8
}

func (d *deque[T]) chunkAt(pos uint64) **chunk[T] {
	return &d.chunks[pos/chunkLen&uint64(len(d.chunks)-1)]
}

func (d *deque[T]) at(pos uint64) *T {
	c := *d.chunkAt(pos)
	// Left to itself, the compiler checks for nil by reading the chunk's first
	// byte, which is one more cache miss.
	if c == nil {
		panic("rolling: the position is not in the deque")
	}
	return &c[pos%chunkLen]
}

// holds reports whether a position, cut to 32 bits, is live.
func (d *deque[T]) holds(pos uint32) bool { return uint64(pos-uint32(d.head)) < d.tail-d.head }

func (d *deque[T]) push(e T) {
	if d.tail%chunkLen == 0 || d.chunks == nil {
		d.addChunk()
	}
	*d.at(d.tail) = e
	d.tail++
}

func (d *deque[T]) pop() T {
	e := *d.at(d.head)
	if d.head++; d.head%chunkLen == 0 {
		d.dropChunk()
	}
	return e
}

func (d *deque[T]) span() int { return int(d.tail/chunkLen-d.head/chunkLen) + 1 }

func (d *deque[T]) addChunk() {
	if d.span() > len(d.chunks) {
		d.resize(max(2, 2*len(d.chunks)))
	}
	if d.spare == nil {
		d.spare = new(chunk[T])
		d.held++
	}
	*d.chunkAt(d.tail), d.spare = d.spare, nil
}

func (d *deque[T]) dropChunk() {
	if d.spare != nil {
		d.held--
	}
	used := d.chunkAt(d.head - 1)
	d.spare, *used = *used, nil
	if len(d.chunks) > 8*d.span() {
		d.resize(len(d.chunks) / 2)
	}
}

func (d *deque[T]) resize(n int) {
	old := *d
	d.chunks = make([]*chunk[T], n)
	if old.chunks == nil {
		return
	}
	for pos := d.head - d.head%chunkLen; pos < d.tail; pos += chunkLen {
		*d.chunkAt(pos) = *old.chunkAt(pos)
	}
}
