package rolling

import (
	"math"
	"math/bits"
	"time"
)

// fixedWindow returns the number of the fixed window that holds t, counted from
// 1970, and how far into it t lies.
func fixedWindow(t, window int64) (number, elapsed int64) {
	number, elapsed = t/window, t%window
	if elapsed < 0 {
		return number - 1, elapsed + window
	}
	return number, elapsed
}

// estimate returns current + previous * (the share of the previous fixed window
// still in view), rounded down. A record is dropped when that reaches the limit.
func estimate(current, previous uint32, elapsed, window int64) int64 {
	high, low := bits.Mul64(uint64(previous), uint64(window-elapsed))
	share, _ := bits.Div64(high, low, uint64(window))
	return int64(current) + int64(share)
}

// opensAt returns how far into a fixed window the estimate falls below the
// limit, or the window's length if it never does.
func opensAt(current, previous uint32, window int64, limit int) int64 {
	room := int64(limit) - int64(current)
	if room <= 0 {
		return window
	}
	if room > int64(previous) {
		return 0
	}
	// The most that may be in view: previous*view < room*window.
	high, low := bits.Mul64(uint64(room), uint64(window))
	view, rest := bits.Div64(high, low, uint64(previous))
	if rest == 0 {
		view--
	}
	return window - int64(view)
}

// lookAhead bounds the search for a free time, which for records in reverse
// order could otherwise cross every fixed window that is remembered.
const lookAhead = 16

// counterWait returns how much later than t a record would pass, given the
// count of each fixed window.
func counterWait(t, window int64, limit int, count func(number int64) uint32) time.Duration {
	if limit == 0 {
		return Never
	}
	number, elapsed := fixedWindow(t, window)
	previous := count(number - 1)
	start := -elapsed // of the fixed window, from t
	for i := range int64(lookAhead) {
		current := count(number + i)
		if opens := opensAt(current, previous, window, limit); opens < window {
			return time.Duration(max(Add(start, opens), 0))
		}
		previous, start = current, Add(start, window)
	}
	return time.Duration(start)
}

// Counts is the sliding-window counter for a stream that may be out of order.
// It has a cell for each key and fixed window, and one entry for each cell.
type Counts struct {
	Queue
	cells hashMap[cell]
	// length is the configured window, and cut the one that the cells were cut
	// by. They differ between a restore under a new window and the next use.
	length, cut int64
	// changed lists the cells whose counts are still to be saved. It is not kept
	// before the first save, so that it cannot pile up where there is none.
	changed   []Key
	journaled bool
}

type cell struct {
	count   uint32
	changed bool
}

// NewCounts returns an empty counter.
func NewCounts(window, grace int64) *Counts {
	c := &Counts{length: window, cut: window}
	c.init(c, Add(window, window), grace) // a cell is needed through the next fixed window too
	// A cell's entry may be a stray from the far end of a fixed window that is now in use.
	c.headroom = Add(window, grace)
	return c
}

// in derives the key of a cell. Distinct numbers give distinct keys.
func (k Key) in(number int64) Key {
	const odd = 0x9e3779b97f4a7c15
	return MakeKey((uint64(k.b)<<32|uint64(k.a))+uint64(number)*odd, uint64(k.c))
}

func (c *Counts) cellKey(k Key, t int64) Key {
	number, _ := fixedWindow(t, c.cut)
	return k.in(number)
}

func (c *Counts) count(k Key, number int64) uint32 {
	if cell := c.cells.find(k.in(number)); cell != nil {
		return cell.count
	}
	return 0
}

// Wait returns how much later than t a record would pass under this limit:
// 0 if it passes at t, and Never if the limit is 0.
func (c *Counts) Wait(k Key, t int64, limit int) time.Duration {
	c.recut()
	return counterWait(t, c.cut, limit, func(number int64) uint32 { return c.count(k, number) })
}

// Standing returns where a key stands at t, by the estimate.
func (c *Counts) Standing(k Key, t int64, limit int) Standing {
	wait := c.Wait(k, t, limit)
	number, elapsed := fixedWindow(t, c.cut)
	return Standing{Used: int(estimate(c.count(k, number), c.count(k, number-1), elapsed, c.cut)), Wait: wait}
}

// Add counts a record.
func (c *Counts) Add(k Key, t int64) {
	c.recut()
	c.add(makeEntry(k, t), 1)
}

func (c *Counts) add(e entry, n uint32) {
	k := c.cellKey(e.key, e.time())
	cell, fresh := c.cells.put(k)
	if fresh {
		c.push(e)
	}
	cell.count += min(n, math.MaxUint32-cell.count)
	c.markChanged(k, cell)
}

func (c *Counts) markChanged(k Key, cell *cell) {
	if c.journaled && cell != nil && !cell.changed {
		cell.changed = true
		c.changed = append(c.changed, k)
	}
}

// recut carries the counts over to a new window. Each goes to the fixed window
// that holds its first record.
func (c *Counts) recut() {
	if c.cut == c.length {
		return
	}
	old := *c
	c.restartAt(c.tail)
	c.cut = c.length
	for old.len() > 0 {
		e := old.pop()
		if cell := old.cells.find(old.cellKey(e.key, e.time())); cell != nil {
			c.add(e, cell.count)
		}
	}
}

// A cell's place depends on the time as well as the key, so it cannot be fetched ahead.

func (*Counts) prepare([]Key)         {}
func (*Counts) prepareToForget([]Key) {}

func (c *Counts) replay(e entry) {
	c.cells.put(c.cellKey(e.key, e.time()))
	c.push(e)
}

func (c *Counts) forget(e entry) { c.cells.remove(c.cellKey(e.key, e.time())) }

func (c *Counts) requeued(e entry) {
	k := c.cellKey(e.key, e.time())
	c.markChanged(k, c.cells.find(k))
}

func (c *Counts) clear() { c.cells, c.changed = hashMap[cell]{}, nil }

func (c *Counts) bytes() int64 { return c.cells.bytes + int64(cap(c.changed))*keyBytes }

func (c *Counts) unsave() {
	c.journaled = true
	c.cells.filter(func(k Key, cell *cell) bool {
		c.markChanged(k, cell)
		return true
	})
}

func (c *Counts) appendHeader(dst []byte) []byte { return appendDelta(dst, c.cut) }

func (c *Counts) restoreHeader(r *Reader) {
	if cut := r.delta(); cut > 0 {
		c.cut, c.journaled = cut, true
	} else {
		r.fail()
	}
}

func (c *Counts) appendTrailer(dst []byte, end int) ([]byte, bool) {
	if !c.journaled {
		c.unsave()
	}
	for len(c.changed) > 0 && len(dst) < end {
		k := c.changed[len(c.changed)-1]
		c.changed = c.changed[:len(c.changed)-1]
		if cell := c.cells.find(k); cell != nil {
			cell.changed = false
			dst = appendUvarints(appendKey(dst, k), uint64(cell.count))
		}
	}
	if len(c.changed) == 0 && cap(c.changed) > max(c.cells.len/4, chunkLen) {
		c.changed = nil
	}
	return dst, len(c.changed) > 0
}

func (c *Counts) restoreTrailer(r *Reader) {
	for r.Len() > 0 {
		k, count := r.key(), r.Uvarint()
		if cell := c.cells.find(k); cell != nil {
			cell.count = uint32(count)
		}
	}
}
