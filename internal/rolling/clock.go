package rolling

import "slices"

const (
	// blockLen is large enough that 100 stray times cannot reach the upper quartile.
	blockLen = 512
	// aheadLimit times past the wall clock within one block are no longer strays
	// but the stream itself, such as that of a sender in the wrong time zone.
	aheadLimit = 8 * blockLen
)

// Clock reads the time that the bulk of a stream has reached. It cuts arrivals
// into blocks and takes each block's upper quartile. The zero value is ready.
type Clock struct {
	block  []int64
	ahead  uint64
	closed uint64 // blocks so far

	// The block that was open at the last save, and how many times it had.
	savedBlock uint64
	savedTimes int
}

// Observe takes in one time, and returns a reading if that closes a block.
// Times past the wall clock are left out; if they are nearly all, the reading
// is the wall clock.
func (c *Clock) Observe(t, wall int64) (reading int64, closed bool) {
	if t <= wall {
		if c.block = append(c.block, t); len(c.block) < blockLen {
			return 0, false
		}
	} else if c.ahead++; c.ahead < aheadLimit {
		return 0, false
	}
	return c.close(wall), true
}

func (c *Clock) close(wall int64) int64 {
	reading := wall
	if len(c.block) >= blockLen {
		reading = nth(c.block, blockLen*3/4)
	}
	c.block, c.ahead = c.block[:0], 0
	c.closed++
	return reading
}

// nth returns what would be times[n] after sorting, and reorders times.
func nth(times []int64, n int) int64 {
	if slices.IsSorted(times) {
		return times[n]
	}
	// Quickselect, with few enough rounds that no order of times makes it slow.
	for round := 0; round < 16 && len(times) > 8; round++ {
		pivot, below := times[n], 0
		for i, t := range times {
			times[i], times[below] = times[below], t
			if t < pivot {
				below++
			}
		}
		if below == 0 {
			break
		}
		if n < below {
			times = times[:below]
		} else {
			times, n = times[below:], n-below
		}
	}
	slices.Sort(times)
	return times[n]
}

// Position identifies what has been saved or restored: a block, and how many of its times.
func (c *Clock) Position() (block uint64, times int) { return c.savedBlock, c.savedTimes }

// Append encodes the times of the open block that are not saved yet, or all of them.
func (c *Clock) Append(dst []byte, whole bool) []byte {
	from := c.savedTimes
	if whole || c.savedBlock != c.closed {
		from = 0
	}
	dst = appendUvarints(dst, c.closed, c.ahead, uint64(from), uint64(len(c.block)-from))
	var previous int64
	for _, t := range c.block[from:] {
		dst, previous = appendDelta(dst, t-previous), t
	}
	c.savedBlock, c.savedTimes = c.closed, len(c.block)
	return dst
}

// Restore undoes Append.
func (c *Clock) Restore(r *Reader) {
	closed, ahead, from, n := r.Uvarint(), r.Uvarint(), r.Uvarint(), r.Uvarint()
	if closed != c.closed {
		from = 0
	}
	c.block, c.closed, c.ahead = c.block[:min(from, uint64(len(c.block)))], closed, ahead
	if n >= uint64(blockLen-len(c.block)) {
		r.fail()
		return
	}
	var t int64
	for range n {
		t += r.delta()
		c.block = append(c.block, t)
	}
	c.savedBlock, c.savedTimes = c.closed, len(c.block)
}

// Hand is a clock's reading as one window sees it. It goes forward freely, but
// back only by a long way, which is how it recovers from a long run of strays.
type Hand struct {
	Time int64
	Set  bool
}

// Move follows a reading, and returns how far the hand went forward.
func (h *Hand) Move(reading, longWay int64) (forward int64) {
	if h.Set && reading >= h.Time {
		forward = Sub(reading, h.Time)
	} else if h.Set && Sub(h.Time, reading) <= longWay {
		return 0
	}
	*h = Hand{reading, true}
	return forward
}

// Late reports whether t is more than grace behind the hand.
func (h *Hand) Late(t, grace int64) bool { return h.Set && Sub(h.Time, t) > grace }

// Append encodes the hand.
func (h *Hand) Append(dst []byte) []byte {
	if !h.Set {
		return append(dst, 0)
	}
	return appendDelta(append(dst, 1), h.Time)
}

// Restore undoes Append.
func (h *Hand) Restore(r *Reader) {
	if *h = (Hand{Set: r.Uvarint() != 0}); h.Set {
		h.Time = r.delta()
	}
}
