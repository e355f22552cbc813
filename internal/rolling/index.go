package rolling

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"
)

const (
	bucketLen   = 12
	bucketBytes = 64

	// Loads, in percent. The lowest keeps the index under 12 bytes a key, which
	// with the deque's 20 makes 32.
	indexShrinkAt, indexAfterShrink = 46, 65
	indexGrowAt, indexAfterGrowth   = 80, 50
)

// bucket fills one cache line. A slot is free if its tag is zero or its
// position has left the deque, so forgetting never has to visit a bucket.
type bucket struct {
	tags [bucketLen]uint8
	// spill is zero, or the position with its low bit set of the newest entry
	// that found this bucket full and went on to the next.
	spill uint32
	pos   [bucketLen]uint32
}

func (k Key) tag() uint8 { return max(uint8(k.a), 1) }

// match returns a bit for each slot that has this tag.
func (b *bucket) match(tag uint8) uint32 {
	const ones, low7 = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	const gather = 0x0002040810204081 // moves each byte's top bit into the top byte
	x := binary.LittleEndian.Uint64(b.tags[:]) ^ ones*uint64(tag)
	y := binary.LittleEndian.Uint64(b.tags[4:]) ^ ones*uint64(tag)
	x, y = ^(x&low7 + low7 | x | low7), ^(y&low7 + low7 | y | low7)
	return uint32(x*gather>>56 | y*gather>>56<<4)
}

// spilled reports whether a live entry may have gone on past this bucket.
func (b *bucket) spilled(d *deque[entry]) bool {
	return b.spill != 0 && (d.holds(b.spill) || d.holds(b.spill-1))
}

// sweep frees the slots whose entries have left the deque, and returns them.
func (b *bucket) sweep(d *deque[entry]) (free uint32) {
	head, live := uint32(d.head), uint64(d.len())
	for i := range b.pos {
		stale := uint32((live - 1 - uint64(b.pos[i]-head)) >> 63) // no branch: it could not be predicted
		b.tags[i] &= uint8(stale - 1)
		free |= stale << i
	}
	return free
}

// index finds a key's entry in a deque. It holds positions, not keys.
type index struct {
	parts   [parts]indexPart
	buckets int
}

type indexPart struct {
	buckets []bucket
	live    int
}

func (x *index) bytes() int64 { return int64(x.buckets) * bucketBytes }

func (x *index) prefetchBucket(k Key) {
	if buckets := x.parts[k.part()].buckets; len(buckets) > 0 {
		prefetch(unsafe.Pointer(&buckets[k.home(len(buckets))]))
	}
}

// prefetchMatch fetches whatever else find will read, and reports whether a tag matched.
func (x *index) prefetchMatch(d *deque[entry], k Key) bool {
	buckets := x.parts[k.part()].buckets
	if len(buckets) == 0 {
		return false
	}
	i := k.home(len(buckets))
	b := &buckets[i]
	if b.tags[bucketLen-1] != 0 && i+2 < len(buckets) { // it is full, or has been
		prefetch(unsafe.Pointer(&buckets[i+1]))
		prefetch(unsafe.Pointer(&buckets[i+2]))
	}
	m := b.match(k.tag())
	if m == 0 {
		return false
	}
	if pos := b.pos[bits.TrailingZeros32(m)]; d.holds(pos) {
		prefetchWhole(d.at(uint64(pos)))
	}
	return true
}

// find returns the key's time and the tag of its slot, or a nil tag.
func (x *index) find(d *deque[entry], k Key) (t int64, tag *uint8) {
	buckets := x.parts[k.part()].buckets
	i := k.home(len(buckets))
	for range buckets {
		b := &buckets[i]
		for m := b.match(k.tag()); m != 0; m &= m - 1 {
			slot := bits.TrailingZeros32(m)
			if pos := b.pos[slot]; d.holds(pos) {
				if e := d.at(uint64(pos)); e.key == k {
					return e.time(), &b.tags[slot]
				}
			}
		}
		if !b.spilled(d) {
			break
		}
		if i++; i == len(buckets) {
			i = 0
		}
	}
	return 0, nil
}

// reserve makes room for a new key.
func (x *index) reserve(d *deque[entry], k Key) {
	p := &x.parts[k.part()]
	if p.live++; p.live*100 > len(p.buckets)*bucketLen*indexGrowAt {
		x.resize(d, p, indexAfterGrowth)
	}
}

// pointAtLast records that the deque's last entry has this key.
func (x *index) pointAtLast(d *deque[entry], k Key) { x.parts[k.part()].place(d, k, uint32(d.tail-1)) }

// release notes that a key has left the deque.
func (x *index) release(d *deque[entry], k Key) {
	p := &x.parts[k.part()]
	// The slack keeps a small part, whose load swings widely, from resizing all the time.
	const slack = 32
	if p.live--; (p.live+slack)*100 < len(p.buckets)*bucketLen*indexShrinkAt {
		x.resize(d, p, indexAfterShrink)
	}
}

func (p *indexPart) place(d *deque[entry], k Key, pos uint32) {
	for i := k.home(len(p.buckets)); ; {
		b := &p.buckets[i]
		free := b.match(0)
		if free == 0 {
			free = b.sweep(d)
		}
		if free != 0 {
			slot := bits.TrailingZeros32(free)
			b.tags[slot], b.pos[slot] = k.tag(), pos
			return
		}
		i = p.spill(d, i, pos)
	}
}

// spill notes that an entry has found bucket i full, and returns the next.
func (p *indexPart) spill(d *deque[entry], i int, pos uint32) int {
	if b, head := &p.buckets[i], uint32(d.head); !b.spilled(d) || pos-head > b.spill-head {
		b.spill = pos | 1
	}
	return (i + 1) % len(p.buckets)
}

func (x *index) resize(d *deque[entry], p *indexPart, load int) {
	old := p.buckets
	p.buckets = make([]bucket, p.live*100/(bucketLen*load)+1)
	x.buckets += len(p.buckets) - len(old)
	filled := make([]uint8, len(p.buckets)) // quicker than searching tags that were just written

	// The keys lie all over the deque. Fetching many in a loop of its own lets
	// their cache misses overlap.
	const batch = 32
	var positions [batch * bucketLen]uint32
	var keys [batch * bucketLen]*Key
	for group := range slices.Chunk(old, batch) {
		n := 0
		for i := range group {
			n += group[i].livePositions(d, (*[bucketLen]uint32)(positions[n:]))
		}
		for i, pos := range positions[:n] {
			keys[i] = &d.at(uint64(pos)).key
		}
		for _, k := range keys[:n] {
			prefetchWhole(k)
		}
		for i, k := range keys[:n] {
			// A slot left alone for 2^32 arrivals looks live again, and may point at a stranger.
			if &x.parts[k.part()] != p {
				continue
			}
			home := k.home(len(filled))
			for filled[home] == bucketLen {
				home = p.spill(d, home, positions[i])
			}
			b, slot := &p.buckets[home], filled[home]
			b.tags[slot], b.pos[slot] = k.tag(), positions[i]
			filled[home]++
		}
	}
}

func (b *bucket) livePositions(d *deque[entry], into *[bucketLen]uint32) (n int) {
	b.sweep(d)
	for i, pos := range &b.pos {
		into[n] = pos
		n += int(min(b.tags[i], 1))
	}
	return n
}
