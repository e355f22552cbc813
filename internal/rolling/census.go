package rolling

import "math"

// suspectLimit records in a row that are far from the census's time are no
// longer strays: the stream has moved.
const suspectLimit = 128

// Census counts the distinct keys within a window of a stream's latest time.
// A Clock moves too seldom for that, so a census keeps its own time. A jump of
// more than a window, which would empty it, is held back until it is confirmed.
type Census struct {
	Queue
	tally
	suspects []sighting
}

// sighting is a record's time, and its key unless the record is not to be counted.
type sighting struct {
	key Key
	t   int64
}

// tally is a count at the greatest time seen, with its peak.
type tally struct {
	seen Distinct
	now  Hand
	peak int
}

func (t *tally) observe(s sighting, window int64) {
	t.now.Move(s.t, math.MaxInt64)
	t.seen.Expire(t.now.Time, window)
	if s.key != (Key{}) && !expired(s.t, t.now.Time, window) {
		t.seen.Add(s.key, s.t)
		t.peak = max(t.peak, t.seen.Len())
	}
}

// NewCensus returns an empty census.
func NewCensus(window, grace int64) *Census {
	c := &Census{}
	c.init(c, window, grace)
	return c
}

// Add counts a record.
func (c *Census) Add(k Key, t int64) {
	c.push(makeEntry(k, t))
	c.sight(sighting{k, t})
}

// Pass moves the time on for a record that is not counted.
func (c *Census) Pass(t int64) { c.sight(sighting{t: t}) }

func (c *Census) sight(s sighting) {
	switch now := c.now.Time; {
	case !c.now.Set:
		c.observe(s, c.window)
	case expired(now, s.t, c.window) || expired(s.t, now, c.span):
		if c.suspects = append(c.suspects, s); len(c.suspects) == suspectLimit {
			c.believeSuspects()
		}
	case !expired(s.t, now, c.window):
		for _, stray := range c.suspects {
			if stray.t > now {
				c.observe(sighting{stray.key, now}, c.window)
			}
		}
		c.suspects = c.suspects[:0]
		c.observe(s, c.window)
	}
}

func (c *Census) believeSuspects() {
	c.tally = tally{peak: c.peak} // whichever way the time jumped, nothing is within a window
	for _, s := range c.suspects {
		c.observe(s, c.window)
	}
	c.suspects = c.suspects[:0]
}

// Count returns the present count and the highest so far. Records held back as
// a jump forward are taken at their word, unless they are past the wall clock.
func (c *Census) Count(wall int64) (count, peak int) {
	var after *tally
	for _, s := range c.suspects {
		if s.t > c.now.Time && s.t <= Add(wall, c.grace) {
			if after == nil {
				after = &tally{peak: c.peak}
			}
			after.observe(s, c.window)
		}
	}
	if after != nil {
		return after.seen.Len(), after.peak
	}
	return c.seen.Len(), c.peak
}

func (c *Census) prepare(keys []Key) {
	for _, k := range keys {
		c.seen.latest.parts[k.part()].prefetch(k)
	}
}

func (*Census) prepareToForget([]Key) {}
func (c *Census) replay(e entry)      { c.Add(e.key, e.time()) }
func (*Census) requeued(entry)        {}

// forget matters only when entries are shed early.
func (c *Census) forget(e entry) {
	if e.time() <= c.now.Time {
		c.seen.Expire(e.time(), 0)
	}
}

func (c *Census) clear()       { c.tally, c.suspects = tally{}, nil }
func (c *Census) bytes() int64 { return c.seen.bytes() }

func (*Census) appendHeader(dst []byte) []byte { return dst }
func (*Census) restoreHeader(*Reader)          {}

func (c *Census) appendTrailer(dst []byte, _ int) ([]byte, bool) {
	if c.saved.tail < c.tail {
		return dst, false // its time would be ahead of the entries so far
	}
	return appendUvarints(c.now.Append(dst), uint64(c.peak)), false
}

func (c *Census) restoreTrailer(r *Reader) {
	if r.Len() == 0 {
		return
	}
	var now Hand
	now.Restore(r)
	// Records that were not counted are not saved, though they moved the time.
	if now.Set && (!c.now.Set || now.Time > c.now.Time) {
		held := c.suspects
		c.suspects = nil
		c.observe(sighting{t: now.Time}, c.window)
		for _, s := range held {
			c.sight(s)
		}
	}
	c.peak = int(min(r.Uvarint(), math.MaxInt32))
}
