package rolling

import (
	"math"
	"slices"
)

const (
	// This many records that are far from the census's time are no longer strays:
	// the stream has moved.
	suspectLimit = 128
	// It takes more among ordinary records, and to go a short way back, since
	// batches of late records are common.
	voteLimit = 8 * suspectLimit
)

// votes counts the records that speak against the census's time. An ordinary
// record cancels three, so strays that agree with a wrong time cannot keep it.
type votes struct{ ahead, late, behind int }

func (v *votes) cancel() {
	*v = votes{max(v.ahead-3, 0), max(v.late-3, 0), max(v.behind-3, 0)}
}

// Census counts the distinct keys within a window of a stream's latest time.
// A Clock moves too seldom for that, so a census keeps its own time. A jump,
// which would make keys expire, is held back until it is confirmed.
type Census struct {
	Queue
	tally
	jump int64 // the shortest step that is held back

	// The records held back. The first of a stream are ahead too.
	ahead, behind []sighting
	votes         votes

	// wall is set if the stream mixes sources that may be hours apart. Up to the
	// wall clock, a time that is far off then belongs to a faster or slower source.
	wall func() int64

	trial trial
}

// trial is the count after some of the records ahead, kept until the next record comes.
type trial struct{ records, count, peak int }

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
		t.seen.Add(s.key, s.t, t.now.Time)
		t.peak = max(t.peak, t.seen.Len())
	}
}

// NewCensus returns an empty census.
func NewCensus(window, grace int64) *Census {
	c := &Census{jump: min(window, Add(max(grace, window/16), 1))}
	c.init(c, window, grace)
	return c
}

// MixSources says that the stream mixes sources which may be hours apart, and
// how to read the wall clock. The count then follows the fastest.
func (c *Census) MixSources(wall func() int64) { c.wall = wall }

// ofASource reports whether a time that is far off is to be taken for another source's.
func (c *Census) ofASource(t int64) bool { return c.wall != nil && t <= Add(c.wall(), c.grace) }

// Add counts a record.
func (c *Census) Add(k Key, t int64) {
	c.push(makeEntry(k, t))
	c.sight(sighting{k, t})
}

// Pass moves the time on for a record that is not counted.
func (c *Census) Pass(t int64) { c.sight(sighting{t: t}) }

func (c *Census) isAhead(t int64) bool { return !c.now.Set || expired(c.now.Time, t, c.jump) }

func (c *Census) sight(s sighting) {
	c.trial.records = 0
	switch now := c.now.Time; {
	case c.isAhead(s.t):
		c.ahead = append(c.ahead, s)
		if c.votes.ahead++; len(c.ahead) == suspectLimit || c.votes.ahead == voteLimit {
			c.goForward()
		}
	case !expired(s.t, now, c.jump):
		c.observe(s, c.window)
		c.settle(len(c.ahead))
		if c.votes.cancel(); c.votes.behind == 0 {
			c.behind = c.behind[:0]
		}
	case c.ofASource(now):
		c.observe(s, c.window)
		c.settle(min(len(c.ahead), 1)) // or the strays of a slow source would add up to a jump
		c.votes.ahead = max(c.votes.ahead-1, 0)
	case !expired(s.t, now, c.span):
		if c.votes.late++; c.votes.late == voteLimit {
			c.now.Time, c.votes.late = s.t, 0 // the keys stay: their dates are not far off
		}
		c.observe(s, c.window)
	default:
		c.behind = append(c.behind, s)
		if c.votes.behind++; c.votes.behind == suspectLimit || len(c.behind) == voteLimit {
			c.goBack()
		}
	}
}

// settle counts the last n records ahead without a jump. One that is a window or
// more ahead counts as of now, or it would stay until its date.
func (c *Census) settle(n int) {
	rest := len(c.ahead) - n
	for _, s := range c.ahead[rest:] {
		if !c.isAhead(s.t) {
			c.observe(s, c.window)
		} else if s.key != (Key{}) {
			if expired(c.now.Time, s.t, c.window) && !c.ofASource(s.t) {
				s.t = c.now.Time
			}
			c.seen.Add(s.key, s.t, c.now.Time)
			c.peak = max(c.peak, c.seen.Len())
		}
	}
	c.ahead = c.ahead[:rest]
}

// goForward jumps to the earliest of the records ahead, since the rest may be
// strays. Those that are then still a jump away wait on.
func (c *Census) goForward() {
	var times [suspectLimit]int64
	for i, s := range c.ahead {
		times[i] = s.t
	}
	trusted := nth(times[:len(c.ahead)], len(c.ahead)/8)
	c.ahead = slices.DeleteFunc(c.ahead, func(s sighting) bool {
		if s.t > trusted && c.isAhead(s.t) {
			return false
		}
		c.observe(s, c.window)
		return true
	})
	c.behind, c.votes = c.behind[:0], votes{ahead: len(c.ahead)}
}

// goBack starts again from the records behind.
func (c *Census) goBack() {
	held, peak := c.behind, c.peak
	c.clear()
	c.peak = peak
	for _, s := range held {
		c.sight(s)
	}
}

// Count returns the present count and the highest so far. Records held back as
// a jump forward are taken at their word, unless the jump crosses the wall clock.
func (c *Census) Count(wall int64) (count, peak int) {
	latest := Add(wall, c.grace)
	believed := slices.DeleteFunc(slices.Clone(c.ahead), func(s sighting) bool { return s.t > latest })
	if len(believed) == 0 && (!c.now.Set || c.now.Time > latest) {
		believed = c.ahead
	}
	if len(believed) == 0 {
		return c.seen.Len(), c.peak
	}
	if c.trial.records != len(believed) {
		c.trial = c.try(believed)
	}
	return c.trial.count, c.trial.peak
}

// try plays records on a copy of only those keys that they would renew or expire.
func (c *Census) try(records []sighting) trial {
	copied := tally{now: c.now}
	end := records[0].t
	for _, s := range records {
		end = max(end, s.t)
		if at := c.seen.latest.find(s.key); s.key != (Key{}) && at != nil && !expired(*at, records[0].t, c.window) {
			copied.seen.Add(s.key, *at, c.now.Time)
		}
	}
	gone := 0 // with the first record; after a quiet spell that is nearly all
	c.seen.expiring(end, c.window, func(e entry) {
		if expired(e.time(), records[0].t, c.window) {
			gone++
		} else {
			copied.seen.Add(e.key, e.time(), c.now.Time)
		}
	})
	untouched := c.seen.Len() - gone - copied.seen.Len()
	for _, s := range records {
		copied.observe(s, c.window)
	}
	return trial{len(records), untouched + copied.seen.Len(), max(c.peak, untouched+copied.peak)}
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
		c.trial.records = 0
	}
}

func (c *Census) clear() {
	c.tally, c.ahead, c.behind, c.votes, c.trial = tally{}, nil, nil, votes{}, trial{}
}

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
		held := c.ahead
		c.ahead, c.votes.ahead = nil, 0
		c.observe(sighting{t: now.Time}, c.window)
		for _, s := range held {
			c.sight(s)
		}
	}
	c.peak, c.trial = int(min(r.Uvarint(), math.MaxInt32)), trial{}
}
