package rolling

import (
	"math"
	"slices"
)

const (
	// lookahead is long enough that 100 stray times cannot reach its median.
	lookahead = 256
	// patience is how many lookaheads in a row must be far behind before the count
	// starts again from them. Batches of late records are common.
	patience = 8
)

// Census counts the distinct keys within a window of a stream's latest time.
//
// A Clock moves too seldom for that, so a census keeps its own time. It lets
// records wait until it has seen those after them, and a record then moves the
// time only if most of those are no earlier. That is exact for times in order,
// however sparse, and no stray makes a key expire.
type Census struct {
	Queue
	tally // of the records that have waited

	recent []sighting // those that are waiting
	behind int        // lookaheads in a row

	wall func() int64
	// mixed says that the stream has sources which may be hours apart. Up to the
	// wall clock, a time that is far off then belongs to a faster or slower one.
	mixed bool

	// What Count has worked out: the last answer, and how many keys of the tally expire by some time.
	count   int
	counted bool
	gone    int
	goneBy  Hand
}

// sighting is a record's time, and its key unless the record is not to be counted.
type sighting struct {
	key Key
	t   int64
}

// NewCensus returns an empty census.
func NewCensus(window, grace int64, wall func() int64, mixed bool) *Census {
	c := &Census{wall: wall, mixed: mixed}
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
	c.counted = false
	if c.recent = append(c.recent, s); len(c.recent) == 2*lookahead {
		c.settle()
	}
}

// settle moves the older half of the recent records into the tally.
func (c *Census) settle() {
	ceiling := medianTime(c.recent[lookahead:])
	if !c.now.Set || !expired(ceiling, c.now.Time, c.span) || c.ofASource(c.now.Time) {
		c.behind = 0
	} else if c.behind++; c.behind == patience {
		c.tally, c.behind = tally{peak: c.peak}, 0
	}
	for group := range slices.Chunk(c.recent[:lookahead], GroupLen) {
		for _, s := range group {
			c.seen.latest.parts[s.key.part()].prefetch(s.key)
		}
		for _, s := range group {
			s.t = c.date(s.t, &c.now, ceiling)
			c.add(s, c.window)
		}
	}
	c.recent, c.goneBy = slices.Delete(c.recent, 0, lookahead), Hand{}
}

// date moves now on to t unless that is past the ceiling, and returns the time
// as of which the record counts. A stray far ahead would stay until its own.
func (c *Census) date(t int64, now *Hand, ceiling int64) int64 {
	// The last records of a fast source are followed by a slower one's.
	if t <= ceiling || c.mixed && t <= min(Add(now.Time, c.grace), c.wall()) {
		now.Move(t, math.MaxInt64)
	} else if expired(now.Time, t, c.window) && !c.ofASource(t) {
		return now.Time
	}
	return t
}

func (c *Census) ofASource(t int64) bool { return c.mixed && t <= Add(c.wall(), c.grace) }

func medianTime(records []sighting) int64 {
	var times [2 * lookahead]int64
	for i, s := range records {
		times[i] = s.t
	}
	return nth(times[:len(records)], (len(records)-1)/2)
}

// horizon is the latest time that can be right for a stream whose bulk is at some time.
func (c *Census) horizon(bulk int64) int64 {
	if bulk > Add(c.wall(), c.grace) {
		return math.MaxInt64 // the whole stream is dated ahead
	}
	return max(c.wall(), bulk)
}

// recentCeiling is how far the recent records may move the time. Nothing follows
// the last that looks ordinary, so it is taken at its word.
func (c *Census) recentCeiling() int64 {
	bulk := medianTime(c.recent)
	horizon, last := c.horizon(bulk), len(c.recent)-1
	if c.now.Set {
		bulk = min(bulk, c.now.Time) // after a long run of strays, the median is one
	}
	for c.recent[last].t < bulk || c.recent[last].t > horizon {
		last--
	}
	return min(Add(c.recent[last].t, c.grace), horizon)
}

// latest returns the time that the recent records lead to under a ceiling.
func (c *Census) latest(ceiling int64) Hand {
	now := c.now
	for _, s := range c.recent {
		c.date(s.t, &now, ceiling)
	}
	return now
}

// Count returns the present count.
func (c *Census) Count() int {
	if c.counted || len(c.recent) == 0 {
		return c.count
	}
	ceiling := c.recentCeiling()
	end, now, fresh := c.latest(ceiling).Time, c.now, make(map[Key]struct{}, len(c.recent))
	for _, s := range c.recent {
		if t := c.date(s.t, &now, ceiling); s.key == (Key{}) || expired(t, end, c.window) {
			continue
		}
		if at := c.seen.latest.find(s.key); at == nil || expired(*at, end, c.window) {
			fresh[s.key] = struct{}{}
		}
	}
	// After a quiet spell nearly all keys expire, so each is looked up only once.
	if !c.goneBy.Set || end < c.goneBy.Time {
		c.gone, c.goneBy.Time = 0, c.now.Time
	}
	c.gone += c.seen.expiring(c.goneBy.Time, end, c.window)
	c.count, c.counted, c.goneBy = c.seen.Len()-c.gone+len(fresh), true, Hand{end, true}
	return c.count
}

func (*Census) prepare([]Key)         {}
func (*Census) prepareToForget([]Key) {}
func (c *Census) replay(e entry)      { c.Add(e.key, e.time()) }
func (*Census) requeued(entry)        {}

// forget matters only for a stray, and for an entry that is shed early.
func (c *Census) forget(e entry) {
	if !expired(e.time(), c.now.Time, c.window) {
		c.seen.remove(e)
		c.counted, c.goneBy = false, Hand{}
	}
}

func (c *Census) clear() { *c = Census{Queue: c.Queue, wall: c.wall, mixed: c.mixed} }

func (c *Census) bytes() int64 { return c.seen.bytes() }

func (*Census) appendHeader(dst []byte) []byte { return dst }
func (*Census) restoreHeader(*Reader)          {}

func (c *Census) appendTrailer(dst []byte, _ int) ([]byte, bool) {
	if c.saved.tail < c.tail {
		return dst, false // its time would be ahead of the entries so far
	}
	var now Hand
	if len(c.recent) > 0 {
		now = c.latest(c.recentCeiling())
	}
	return appendUvarints(now.Append(dst), uint64(c.peak)), false
}

func (c *Census) restoreTrailer(r *Reader) {
	if r.Len() == 0 {
		return
	}
	// Records that were not counted are not saved, though they moved the time.
	var now Hand
	if now.Restore(r); now.Set {
		c.Pass(now.Time)
	}
	c.peak = max(c.peak, int(min(r.Uvarint(), math.MaxInt32)))
}
