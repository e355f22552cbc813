package rolling

import (
	"slices"
	"time"
	"unsafe"
)

// Logs maps each key to its sorted times. The zero value is empty.
type Logs struct {
	parts [parts]logPart
	long  map[Key]*longLog
	keys  int
	bytes int64
}

// keepBeside makes room for width times beside each slot. It costs that memory
// for every key, and spares a second cache miss for those that have no more.
func (s *Logs) keepBeside(width int) {
	for i := range s.parts {
		s.parts[i].width = width
	}
}

func (s *Logs) find(k Key) ref {
	p := &s.parts[k.part()]
	if i, found := p.probe(k); found {
		return ref{k, uint32(i), p, &p.slots[i].value}
	}
	return ref{key: k, part: p}
}

func (s *Logs) each(visit func(ref)) {
	for i := range s.parts {
		p := &s.parts[i]
		for j := range p.slots {
			if slot := &p.slots[j]; slot.key != (Key{}) {
				visit(ref{slot.key, uint32(j), p, &slot.value})
			}
		}
	}
}

func (s *Logs) prefetchSlot(k Key) { s.parts[k.part()].prefetch(k) }

// prefetchTime fetches the place of a key's oldest (end 0) or newest (end 1) time.
func (s *Logs) prefetchTime(k Key, end int) {
	if r := s.find(k); r.log != nil && r.log.class != classLong {
		prefetch(unsafe.Pointer(&r.times()[end*(int(r.log.len)-1)]))
	}
}

// sorted returns the times of a key that has some. leaf is room for the result.
func (s *Logs) sorted(r ref, leaf *[1][]int64) sorted {
	if r.log.class == classLong {
		return s.long[r.key].leaves
	}
	leaf[0] = r.times()
	return leaf[:]
}

func (s *Logs) count(r ref) int {
	switch {
	case r.log == nil:
		return 0
	case r.log.class == classLong:
		return s.long[r.key].len
	}
	return int(r.log.len)
}

// wait returns how much later than t a record would pass, or 0 if it passes at t.
func (s *Logs) wait(r ref, t, window int64, limit int) time.Duration {
	if limit == 0 {
		return Never
	}
	if s.count(r) < limit {
		return 0
	}
	var leaf [1][]int64
	var last int64
	var blocked bool
	switch times := s.sorted(r, &leaf); {
	case t >= r.log.ends[1]:
		last = times.at(times.back(times.last(), limit-1))
		blocked = !expired(last, t, window)
	case r.log.class == classLong:
		last, blocked = s.long[r.key].lastBlocker(t, window, limit)
	default:
		last, blocked = times.lastBlocker(t, window, limit)
	}
	if !blocked {
		return 0
	}
	return waitFor(last, t, window)
}

// add inserts a time.
func (s *Logs) add(r ref, t int64) {
	if r.log == nil {
		before := r.part.bytes()
		i := r.part.insert(r.key)
		r.slot, r.log = uint32(i), &r.part.slots[i].value
		r.log.class = r.part.classFor(1)
		s.keys++
		s.bytes += r.part.bytes() - before
	}
	l := r.log
	if l.class != classLong && int(l.skip)+int(l.len) == len(r.block()) {
		s.makeRoom(r)
	}
	if l.class == classLong {
		long := s.long[r.key]
		before := long.bytes()
		long.insert(t)
		s.bytes += long.bytes() - before
	} else {
		if l.len++; l.len == 1 {
			l.ends = [2]int64{t, t}
		}
		place(r.times(), t, l.ends[1])
	}
	l.ends = [2]int64{min(l.ends[0], t), max(l.ends[1], t)}
}

// place sorts t into times, whose last place is unused.
func place(times []int64, t, newest int64) {
	i := len(times) - 1
	if t < newest {
		i = upTo(times[:i], t)
		copy(times[i+1:], times[i:])
	}
	times[i] = t
}

// makeRoom frees a place at the end of a log's block.
func (s *Logs) makeRoom(r ref) {
	p, l := r.part, r.log
	times := r.times()
	switch {
	case l.worthSliding(int(l.skip)):
		l.skip = 0
		copy(r.times(), times)
	case l.class != classLargest:
		before := p.bytes()
		r.move(times, p.classFor(len(r.block())+1))
		s.bytes += p.bytes() - before
	default:
		if s.long == nil {
			s.long = map[Key]*longLog{}
		}
		long := newLongLog(times)
		s.long[r.key] = long
		s.bytes += long.bytes()
		p.release(l)
		l.class = classLong
	}
}

// remove takes out one copy of t, which must be there. It reports whether that
// was the key's last time, with which the key goes too.
func (s *Logs) remove(r ref, t int64) (gone bool) {
	l := r.log
	if l.class == classLong {
		s.cutLong(r, func(long *longLog) { long.remove(t) })
	} else {
		if t != l.ends[0] {
			times := r.times()
			i := upTo(times, t) - 1
			copy(times[1:i+1], times)
			l.ends[1] = times[len(times)-1]
		}
		s.cutFront(r, 1)
	}
	return s.removeIfEmpty(r)
}

// expire takes out the times that have expired at now. It may leave the log empty.
func (s *Logs) expire(r ref, now, window int64) {
	l := r.log
	switch {
	case !expired(l.ends[0], now, window):
	case l.class == classLong:
		s.cutLong(r, func(long *longLog) { long.removeUpTo(now - window) })
	case l.ends[1] <= now-window:
		s.cutFront(r, int(l.len))
	default:
		n := 1
		for times := r.times(); times[n] <= now-window; {
			n++
		}
		s.cutFront(r, n)
	}
}

func (s *Logs) cutFront(r ref, n int) {
	l := r.log
	l.len -= uint16(n)
	if l.class == classInline {
		l.ends[0] = l.ends[1]
		return
	}
	l.skip += uint8(n)
	if l.len > 0 {
		l.ends[0] = r.times()[0]
	}
	if l.tooRoomy(int(l.len)) {
		s.refit(r, r.times())
	}
}

func (s *Logs) cutLong(r ref, cut func(*longLog)) {
	long := s.long[r.key]
	s.bytes -= long.bytes()
	cut(long)
	if long.len > 0 {
		r.log.ends = [2]int64{long.leaves[0][0], long.leaves.at(long.leaves.last())}
	}
	if long.len*4 > capacity(classLargest) {
		s.bytes += long.bytes()
		return
	}
	delete(s.long, r.key)
	s.refit(r, slices.Concat(long.leaves...))
}

// refit moves a log that has dwindled into a block that it half fills.
func (s *Logs) refit(r ref, times []int64) {
	before := r.part.bytes()
	r.move(times, r.part.classFor(2*len(times)))
	r.part.tidy()
	s.bytes += r.part.bytes() - before
}

func (s *Logs) removeIfEmpty(r ref) bool {
	if s.count(r) > 0 {
		return false
	}
	before := r.part.bytes()
	r.part.remove(r.key)
	r.part.tidy()
	s.keys--
	s.bytes += r.part.bytes() - before
	return true
}

// within returns a key's times in (t-window, t], oldest first.
func (s *Logs) within(r ref, t, window int64) (times []int64) {
	if r.log != nil {
		s.sorted(r, new([1][]int64)).within(t, window, func(t int64) { times = append(times, t) })
		slices.Reverse(times)
	}
	return times
}

// Standing is where a key stands at some time.
type Standing struct {
	Used   int           // records in the window that ends then
	Newest Hand          // the latest of them
	Wait   time.Duration // how much later a record would pass
}

func (s *Logs) standing(r ref, t, window int64, limit int) Standing {
	times := s.within(r, t, window)
	standing := Standing{Used: len(times), Wait: s.wait(r, t, window, limit)}
	if len(times) > 0 {
		standing.Newest = Hand{times[len(times)-1], true}
	}
	return standing
}

// removeExpired removes the keys whose times have all expired at now, and returns how many.
func (s *Logs) removeExpired(now, window int64) (removed int) {
	for i := range s.parts {
		p := &s.parts[i]
		s.bytes -= p.bytes()
		removed += p.filter(func(k Key, l *log) bool {
			if !expired(l.ends[1], now, window) {
				return true
			}
			if l.class == classLong {
				s.bytes -= s.long[k].bytes()
				delete(s.long, k)
			}
			p.release(l)
			return false
		})
		p.tidy()
		s.bytes += p.bytes()
	}
	s.keys -= removed
	return removed
}
