package rolling

import "time"

// Exact remembers every record that it is given, for the sliding-window log.
type Exact struct {
	Queue
	logs Logs
	// singles, if not nil, finds the keys that have one entry. A key moves to
	// logs with its second, and stays until it has none.
	singles *index
}

// NewLimit returns a window for keys that mostly come many times.
func NewLimit(window, grace int64) *Exact {
	x := &Exact{}
	x.init(x, window, grace)
	return x
}

// NewDedup returns a window for keys that mostly come once, under a limit of 1.
func NewDedup(window, grace int64) *Exact {
	x := NewLimit(window, grace)
	x.singles = &index{}
	return x
}

func (x *Exact) touch(keys []Key) {
	if x.singles != nil {
		var sum uint32
		for _, k := range keys {
			sum += x.singles.touch(k)
		}
		x.touched += sum
	}
	x.touchLogs(keys, 1)
}

func (x *Exact) touchOldest(keys []Key) { x.touchLogs(keys, 0) }

// touchLogs touches each key's slot, then its oldest (end 0) or newest (end 1) time.
func (x *Exact) touchLogs(keys []Key, end int) {
	if x.logs.keys == 0 {
		return
	}
	var sum uint32
	for _, k := range keys {
		sum += x.logs.parts[k.part()].touch(k)
	}
	var places [GroupLen]*int64
	n := 0
	for _, k := range keys {
		p := &x.logs.parts[k.part()]
		if l := p.find(k); l != nil && l.class != classInline && l.class != classLong && n < len(places) {
			places[n] = &p.times(l)[end*(int(l.len)-1)]
			n++
		}
	}
	for _, place := range places[:n] {
		sum += uint32(*place)
	}
	x.touched += sum
}

// Wait returns how much later than t a record would pass under this limit:
// 0 if it passes at t, and Never if the limit is 0.
func (x *Exact) Wait(k Key, t int64, limit int) time.Duration {
	r := x.logs.find(k)
	if r.log == nil && x.singles != nil {
		if at, found := x.Copy(k, t); found {
			return waitFor(at, t, x.window)
		}
	}
	return x.logs.wait(r, t, x.window, limit)
}

// Copy returns the latest remembered time that is less than a window from t.
// It is for a window made by NewDedup.
func (x *Exact) Copy(k Key, t int64) (at int64, found bool) {
	if x.logs.keys > 0 {
		if r := x.logs.find(k); r.log != nil {
			var leaf [1][]int64
			return x.logs.sorted(r, &leaf).blocker(t, x.window, 1)
		}
	}
	at, tag := x.singles.find(&x.deque, k)
	return at, tag != nil && !expired(at, t, x.window) && !expired(t, at, x.window)
}

// Within returns the key's times in (t-window, t], oldest first.
func (x *Exact) Within(k Key, t int64) []int64 {
	if r := x.logs.find(k); r.log != nil || x.singles == nil {
		return x.logs.within(r, t, x.window)
	}
	if at, found := x.Copy(k, t); found && at <= t {
		return []int64{at}
	}
	return nil
}

// Add remembers a record.
func (x *Exact) Add(k Key, t int64) {
	r := x.logs.find(k)
	if r.log == nil && x.singles != nil {
		first, tag := x.singles.find(&x.deque, k)
		if tag == nil {
			x.push(makeEntry(k, t))
			x.singles.insert(&x.deque, k)
			return
		}
		*tag = 0
		x.singles.release(&x.deque, k)
		x.logs.add(r, first)
		r = x.logs.find(k)
	}
	x.push(makeEntry(k, t))
	x.logs.add(r, t)
}

func (x *Exact) replay(e entry) { x.Add(e.key, e.time()) }

func (x *Exact) forget(e entry) {
	if r := x.logs.find(e.key); r.log != nil {
		x.logs.remove(r, e.time())
	} else {
		x.singles.release(&x.deque, e.key)
	}
}

func (x *Exact) requeued(e entry) {
	if x.logs.find(e.key).log == nil {
		x.singles.parts[e.key.part()].place(&x.deque, e.key, uint32(x.tail-1))
	}
}

func (x *Exact) clear() {
	x.logs = Logs{}
	if x.singles != nil {
		*x.singles = index{}
	}
}

func (x *Exact) bytes() int64 {
	if x.singles == nil {
		return x.logs.bytes
	}
	return x.logs.bytes + x.singles.bytes()
}

// The entries are all of an Exact's state.

func (*Exact) appendHeader(dst []byte) []byte                 { return dst }
func (*Exact) restoreHeader(*Reader)                          {}
func (*Exact) appendTrailer(dst []byte, _ int) ([]byte, bool) { return dst, false }
func (*Exact) restoreTrailer(*Reader)                         {}
