package rolling

import "time"

// arrivals lets a window whose callers share one clock expire by itself.
type arrivals struct {
	deque[entry]
	enabled bool
}

func (a *arrivals) note(k Key, t int64) {
	if a.enabled {
		a.push(makeEntry(k, t))
	}
}

// expire calls visit for each arrival that has expired at now.
func (a *arrivals) expire(now, window int64, visit func(Key)) {
	for a.len() > 0 && expired(a.at(a.head).time(), now, window) {
		visit(a.pop().key)
	}
	// One arrival from the future must not hold up all those behind it.
	if a.len() > 0 && expired(now, a.at(a.head).time(), window) {
		a.push(a.pop())
	}
}

// Limiter is the sliding-window log for callers who give each key its own
// time. A key's times expire as that key is used.
type Limiter struct {
	window   int64
	arrivals arrivals
	logs     Logs
}

// NewLimiter returns an empty limiter. usualLimit only tunes it. With selfExpiry,
// each call expires the other keys too.
func NewLimiter(window int64, usualLimit int, selfExpiry bool) *Limiter {
	const mostBeside = 12
	l := &Limiter{window: window, arrivals: arrivals{enabled: selfExpiry}}
	if usualLimit > capacity(classInline) {
		l.logs.keepBeside(min(usualLimit, mostBeside))
	}
	return l
}

// Len returns the number of keys held.
func (l *Limiter) Len() int { return l.logs.keys }

func (l *Limiter) expireArrivals(t int64) {
	l.arrivals.expire(t, l.window, func(k Key) {
		if r := l.logs.find(k); r.log != nil {
			l.logs.expire(r, t, l.window)
			l.logs.removeIfEmpty(r)
		}
	})
}

// Allow remembers a request that passes, and returns how many more would pass
// at t. For one that does not, it returns a wait other than 0, and with refresh
// remembers it all the same.
func (l *Limiter) Allow(k Key, t int64, limit int, refresh bool) (remaining int, wait time.Duration) {
	if l.arrivals.enabled {
		l.expireArrivals(t)
	}
	p := &l.logs.parts[k.part()]
	if l.logs.bytes > fitsInCache {
		p.prefetch(k)
		p.prefetchSide(k)
	}
	i, found := p.probe(k)
	if !found {
		return l.allow(ref{key: k, part: p}, t, limit, refresh)
	}
	held := &p.slots[i].value
	r, cutoff := ref{k, uint32(i), p, held}, t-l.window
	if held.class == classInline || held.class == classLong || refresh || cutoff > t || t < held.ends[1] || held.ends[1] <= cutoff {
		return l.allow(r, t, limit, refresh)
	}

	// The usual call comes in order, to a block that stays the right size.
	block := r.block()
	from, to, oldest := int(held.skip), int(held.skip)+int(held.len), held.ends[0]
	for oldest <= cutoff {
		from++
		oldest = block[from]
	}
	used := to - from
	if used == limit && from == int(held.skip) {
		return 0, time.Duration(oldest - cutoff)
	}
	if used >= limit || held.tooRoomy(used) || to == len(block) && !held.worthSliding(from) {
		return l.allow(r, t, limit, refresh)
	}
	if to == len(block) {
		from, to = 0, copy(block, block[from:])
	}
	block[to] = t
	held.ends, held.skip, held.len = [2]int64{oldest, t}, uint8(from), uint16(used+1)
	l.arrivals.note(k, t)
	return limit - used - 1, 0
}

// allow is Allow for any log and any time.
func (l *Limiter) allow(r ref, t int64, limit int, refresh bool) (remaining int, wait time.Duration) {
	if r.log != nil {
		l.logs.expire(r, t, l.window)
	}
	used := l.logs.count(r)
	if used >= limit {
		wait = l.logs.wait(r, t, l.window, limit)
	}
	if wait != 0 && !refresh {
		if used == 0 && r.log != nil {
			l.logs.removeIfEmpty(r)
		}
		return 0, wait
	}
	if used > 0 && t < r.log.ends[1] {
		var leaf [1][]int64
		used = l.logs.sorted(r, &leaf).fullest(t, l.window, min(used, limit))
	}
	l.logs.add(r, t)
	l.arrivals.note(r.key, t)
	return max(limit-used-1, 0), wait
}

// Within returns the key's times in (t-window, t], oldest first.
func (l *Limiter) Within(k Key, t int64) []int64 {
	r := l.logs.find(k)
	if r.log == nil {
		return nil
	}
	if l.logs.expire(r, t, l.window); l.logs.removeIfEmpty(r) {
		return nil
	}
	return l.logs.within(r, t, l.window)
}

// Cleanup removes the keys whose times have all expired at t, and returns how many.
func (l *Limiter) Cleanup(t int64) int {
	removed := l.logs.removeExpired(t, l.window)
	if l.logs.keys == 0 {
		l.arrivals.deque = deque[entry]{}
	}
	return removed
}

// Counter is the sliding-window counter in constant memory for each key.
type Counter struct {
	window   int64
	arrivals arrivals
	keys     hashMap[counters]
}

// counters holds the counts of one fixed window and the one before it.
type counters struct {
	number            int64
	current, previous uint32
}

func (c *counters) count(number int64) uint32 {
	switch number {
	case c.number:
		return c.current
	case c.number - 1:
		return c.previous
	}
	return 0
}

// NewCounter returns an empty counter. With selfExpiry, each call expires the other keys too.
func NewCounter(window int64, selfExpiry bool) *Counter {
	return &Counter{window: window, arrivals: arrivals{enabled: selfExpiry}}
}

// Len returns the number of keys held.
func (c *Counter) Len() int { return c.keys.len }

// Allow counts a request that passes, and returns how many more would pass at t.
// For one that does not, it returns a wait other than 0.
func (c *Counter) Allow(k Key, t int64, limit int) (remaining int, wait time.Duration) {
	number, elapsed := fixedWindow(t, c.window)
	if c.arrivals.enabled {
		// Arrivals are dated by the number of their fixed window, and last for two.
		c.arrivals.expire(number, 2, func(k Key) {
			if held := c.keys.find(k); held != nil && expired(held.number, number, 2) {
				c.keys.remove(k)
			}
		})
	}
	if limit == 0 {
		return 0, Never
	}
	held, fresh := c.keys.put(k)
	var early int64
	if !fresh && number == held.number-1 { // its own window's counts are no longer whole
		number, elapsed, early = held.number, 0, c.window-elapsed
	}
	now := counters{number, held.count(number), held.count(number - 1)}
	used := estimate(now.current, now.previous, elapsed, c.window)
	if used >= int64(limit) {
		return 0, time.Duration(Add(int64(counterWait(t+early, c.window, limit, now.count)), early))
	}
	if fresh || number != held.number {
		c.arrivals.note(k, number)
	}
	now.current = max(now.current+1, now.current)
	*held = now
	return limit - int(used) - 1, 0
}

// Cleanup removes the keys whose counts are out of view at t, and returns how many.
func (c *Counter) Cleanup(t int64) int {
	number, _ := fixedWindow(t, c.window)
	return c.keys.filter(func(_ Key, held *counters) bool { return !expired(held.number, number, 2) })
}

// Unique counts the distinct keys of the window that ends at the latest time given.
type Unique struct {
	window int64
	tally  tally
}

// NewUnique returns an empty count.
func NewUnique(window int64) *Unique { return &Unique{window: window} }

// Add notes a sighting.
func (u *Unique) Add(k Key, t int64) { u.tally.observe(sighting{k, t}, u.window) }

// Latest returns t, or the latest time given if that is later.
func (u *Unique) Latest(t int64) int64 {
	if u.tally.now.Set {
		return max(t, u.tally.now.Time)
	}
	return t
}

// Count moves the time on to t, and returns the count.
func (u *Unique) Count(t int64) int {
	u.tally.observe(sighting{t: t}, u.window)
	return u.tally.seen.Len()
}
