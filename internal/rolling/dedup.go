package rolling

// Dedup is the sliding-window log with a limit of one, for keys that mostly come
// once. The index finds each key's last arrival; only a key with more gets a log.
type Dedup struct {
	exact
	index  index
	absent Key // the last key that Copy did not find, so that Add need not look again
}

// NewDedup returns an empty window.
func NewDedup(window, grace int64) *Dedup {
	d := &Dedup{}
	d.init(d, window, grace)
	return d
}

// Copy returns the latest remembered time that is less than a window from t.
func (d *Dedup) Copy(k Key, t int64) (at int64, found bool) {
	at, tag := d.index.find(&d.deque, k)
	if tag == nil {
		d.absent = k
		return 0, false
	}
	if r := d.logs.find(k); r.log != nil {
		var leaf [1][]int64
		return d.logs.sorted(r, &leaf).blocker(t, d.window, 1)
	}
	return at, !expired(at, t, d.window) && !expired(t, at, d.window)
}

// Standing returns where a key stands at t.
func (d *Dedup) Standing(k Key, t int64) Standing {
	r := d.logs.find(k)
	if at, tag := d.index.find(&d.deque, k); tag != nil && r.log == nil {
		d.logs.add(r, at)
		r = d.logs.find(k)
	}
	return d.logs.standing(r, t, d.window, 1)
}

// Add remembers a record.
func (d *Dedup) Add(k Key, t int64) {
	if k == d.absent || !d.addRepeat(k, t) {
		d.index.reserve(&d.deque, k)
	}
	d.absent = Key{}
	d.push(makeEntry(k, t))
	d.index.pointAtLast(&d.deque, k)
}

// addRepeat puts t in the key's log and frees its slot in the index, if it is known.
func (d *Dedup) addRepeat(k Key, t int64) bool {
	last, tag := d.index.find(&d.deque, k)
	if tag == nil {
		return false
	}
	*tag = 0
	if r := d.logs.find(k); r.log == nil {
		d.logs.add(r, last)
	}
	d.logs.add(d.logs.find(k), t)
	return true
}

func (d *Dedup) prepare(keys []Key) {
	for _, k := range keys {
		d.index.prefetchBucket(k)
	}
	for _, k := range keys {
		if d.index.prefetchMatch(&d.deque, k) && d.logs.keys > 0 {
			d.logs.prefetchSlot(k)
		}
	}
}

func (d *Dedup) prepareToForget(keys []Key) {
	if d.logs.keys > 0 {
		for _, k := range keys {
			d.logs.prefetchSlot(k)
		}
	}
}

func (d *Dedup) replay(e entry) { d.Add(e.key, e.time()) }

func (d *Dedup) forget(e entry) {
	if d.logs.keys > 0 {
		if r := d.logs.find(e.key); r.log != nil && !d.logs.remove(r, e.time()) {
			return
		}
	}
	d.index.release(&d.deque, e.key)
}

func (d *Dedup) requeued(e entry) {
	if _, tag := d.index.find(&d.deque, e.key); tag != nil {
		*tag = 0
	}
	d.index.pointAtLast(&d.deque, e.key)
}

func (d *Dedup) clear()       { d.logs, d.index = Logs{}, index{} }
func (d *Dedup) bytes() int64 { return d.logs.bytes + d.index.bytes() }
