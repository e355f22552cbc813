package rolling

import (
	"math"
	"slices"
	"time"
)

// GroupLen is how many keys are worth preparing at once: enough for their cache
// misses to overlap, and few enough to stay in the first-level cache.
const GroupLen = 64

// contents is the map that a Queue keeps in step with its deque.
type contents interface {
	// prepare and prepareToForget start loading what these keys will need.
	prepare(keys []Key)
	prepareToForget(keys []Key)

	// replay pushes an entry that was saved.
	replay(e entry)
	// forget follows the removal of the oldest entry.
	forget(e entry)
	// requeued follows the move of the oldest entry to the back.
	requeued(e entry)
	clear()
	bytes() int64

	// appendHeader and restoreHeader carry what is needed to replay entries, and
	// appendTrailer and restoreTrailer what follows from them. A trailer may pass
	// end by one item, and reports whether it has more to write.
	appendHeader(dst []byte) []byte
	restoreHeader(r *Reader)
	appendTrailer(dst []byte, end int) (_ []byte, more bool)
	restoreTrailer(r *Reader)
}

// Queue is the half of a stage's state that every kind shares: the arrival
// deque, when to forget from it, and how to save it.
//
// With span = window + 2*grace, each forward move of the clock adds at most a
// quarter span to the queue's age. Arrivals are stamped with the age at the
// tick after next, and go 1.25 spans of age later. One wild move of the clock
// therefore costs nothing that was promised. An entry whose date says that it
// is still needed queues again.
type Queue struct {
	deque[entry]
	contents contents

	window, grace int64
	span          int64
	// headroom is how far past the clock an entry may be dated and still be in use.
	headroom int64

	hand    Hand
	age     uint64  // wraps; only differences count
	stamps  []stamp // oldest first
	pending uint64  // the tail at the last tick
	// credit is how many entries may queue again. Each arrival earns one, which
	// bounds what is written to the state log twice.
	credit uint64
	// shed is about the time of the last entries that were forgotten early.
	shed Hand

	saved    savedMarks
	rewrites uint64        // how often all earlier sections have been replaced
	keys     [GroupLen]Key // scratch
}

// stamp gives an age to the entries before end that no earlier stamp covers.
type stamp struct{ end, age uint64 }

// Span returns window + 2*grace, capped so that ages cannot overflow.
func Span(window, grace int64) int64 {
	return min(Add(window, Add(grace, grace)), math.MaxInt64/4)
}

func (q *Queue) init(c contents, window, grace int64) {
	*q = Queue{contents: c, window: window, grace: grace, span: Span(window, grace), headroom: grace}
}

// Len returns the number of entries.
func (q *Queue) Len() int { return q.len() }

// Bytes returns the memory that grows with the entries.
func (q *Queue) Bytes() int64 {
	return q.bytes() + q.contents.bytes() + int64(cap(q.stamps))*16
}

// Prepare starts loading what is known of at most GroupLen keys. Their misses
// overlap here, where in judging each would be waited for.
func (q *Queue) Prepare(keys []Key) { q.contents.prepare(keys) }

// Clear forgets everything.
func (q *Queue) Clear() {
	rewrites, headroom := q.rewrites+1, q.headroom
	q.contents.clear()
	q.init(q.contents, q.window, q.grace)
	q.rewrites, q.headroom = rewrites, headroom
}

// restartAt forgets all entries, and gives the next one this position.
func (q *Queue) restartAt(pos uint64) {
	q.contents.clear()
	q.deque, q.stamps, q.pending = deque[entry]{head: pos, tail: pos}, nil, pos
}

// Tick moves the clock to a reading of the partition's own records, and forgets what is due.
func (q *Queue) Tick(reading int64) {
	q.advance(reading, (q.span+3)/4)
	q.forgetDue(q.hand.Time, Add(q.hand.Time, q.headroom))
}

// Follow moves the clock to that of the slowest of several sources. The others
// may be any distance ahead of it, so only the wall clock tells strays apart.
// Its moves are rare and long, and the sources have steadied them, so they count in full.
func (q *Queue) Follow(slowest, wall int64) {
	q.advance(slowest, 2*q.span)
	q.forgetDue(slowest, Add(max(slowest, wall), q.headroom))
}

func (q *Queue) advance(reading, mostAge int64) {
	q.age += uint64(min(q.hand.Move(reading, q.span), mostAge))
	if q.pending > max(q.head, q.stamped()) {
		// Stamping a little late lets many ticks share a stamp.
		age := q.age + uint64(q.span/64)
		if n := len(q.stamps); n > 0 && int64(q.stamps[n-1].age-q.age) >= 0 {
			age = q.stamps[n-1].age
		}
		q.stamp(stamp{q.pending, age})
	}
	q.credit = min(q.credit+q.tail-q.pending, uint64(q.len()))
}

func (q *Queue) stamped() uint64 {
	if len(q.stamps) == 0 {
		return 0
	}
	return q.stamps[len(q.stamps)-1].end
}

func (q *Queue) stamp(s stamp) {
	if n := len(q.stamps); n > 0 && q.stamps[n-1].age == s.age {
		q.stamps[n-1] = s
	} else {
		q.stamps = append(q.stamps, s)
	}
}

// forgetDue forgets the entries that are old enough, except those dated in
// (clock - window - grace, latest].
func (q *Queue) forgetDue(clock, latest int64) {
	due := 0
	for due < len(q.stamps) && int64(q.age-q.stamps[due].age) >= 5*((q.span+3)/4) {
		due++
	}
	if due > 0 {
		q.stamps = slices.Delete(q.stamps, 0, due-1)
		q.forgetUpTo(q.stamps[0].end, Add(Sub(Sub(clock, q.window), q.grace), 1), latest)
	}
	q.pending = q.tail
}

// forgetUpTo takes the entries before a position off the front. Those dated in
// [keepFrom, keepTo] queue again; it stops at one that there is no credit for.
func (q *Queue) forgetUpTo(end uint64, keepFrom, keepTo int64) {
	defer q.dropSpentStamps()
	for q.head < end {
		keys := q.keys[:min(end-q.head, GroupLen)]
		for i := range keys {
			keys[i] = q.at(q.head + uint64(i)).key
		}
		q.contents.prepareToForget(keys)
		for range keys {
			if t := q.at(q.head).time(); t < keepFrom || t > keepTo {
				q.contents.forget(q.pop())
				continue
			}
			if q.credit == 0 {
				return
			}
			q.credit--
			e := q.pop()
			q.push(e)
			q.contents.requeued(e)
		}
	}
}

func (q *Queue) forgetAllUpTo(end uint64) { q.forgetUpTo(min(end, q.tail), 1, 0) }

func (q *Queue) dropSpentStamps() {
	spent := 0
	for spent < len(q.stamps) && q.stamps[spent].end <= q.head {
		spent++
	}
	q.stamps = slices.Delete(q.stamps, 0, spent)
}

// Shed forgets a few hundred of the oldest entries before their time.
func (q *Queue) Shed() {
	end := min(q.head+chunkLen, q.tail)
	if end > q.head {
		q.shed = Hand{q.typicalTime(q.head, end), true}
	}
	if q.forgetAllUpTo(end); q.len() == 0 {
		q.restartAt(q.tail) // give back the slack as well
	}
}

// typicalTime returns the median time of a stretch of at most a chunk.
func (q *Queue) typicalTime(from, to uint64) int64 {
	times := make([]int64, 0, chunkLen)
	for pos := from; pos < to; pos++ {
		times = append(times, q.at(pos).time())
	}
	return nth(times, len(times)/2)
}

// Reach returns how far behind the clock the queue remembers, at most window.
func (q *Queue) Reach(window time.Duration) time.Duration {
	if !q.shed.Set {
		return window
	}
	now := q.hand.Time
	if !q.hand.Set {
		if q.len() == 0 {
			return 0
		}
		now = q.typicalTime(q.tail-uint64(min(q.len(), chunkLen)), q.tail)
	}
	return min(max(time.Duration(Sub(now, q.shed.Time)), 0), window)
}
