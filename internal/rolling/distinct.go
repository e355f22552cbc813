package rolling

import (
	"math"
	"unsafe"
)

// Distinct counts the keys that were seen after a moving cut-off.
type Distinct struct {
	latest hashMap[int64]
	// Each sighting waits for its expiry in the deque or, if it came out of
	// order, in a heap. One that has since been renewed then removes nothing.
	inOrder    deque[entry]
	newest     int64
	stragglers []entry
}

// Len returns the number of keys.
func (d *Distinct) Len() int { return d.latest.len }

func (d *Distinct) bytes() int64 {
	return d.latest.bytes + d.inOrder.bytes() + int64(cap(d.stragglers))*int64(unsafe.Sizeof(entry{}))
}

// Add notes a sighting. One that is ahead of now waits in the heap, so that
// those after it still count as in order.
func (d *Distinct) Add(k Key, t, now int64) {
	latest, fresh := d.latest.put(k)
	if !fresh && t <= *latest {
		return
	}
	*latest = t
	if t <= now && (d.inOrder.len() == 0 || t >= d.newest) {
		d.inOrder.push(makeEntry(k, t))
		d.newest = t
	} else {
		d.pushStraggler(makeEntry(k, t))
	}
}

// Expire removes the keys last seen at least a window before now.
func (d *Distinct) Expire(now, window int64) {
	for d.inOrder.len() > 0 && expired(d.inOrder.at(d.inOrder.head).time(), now, window) {
		d.expire(d.inOrder.pop())
	}
	for len(d.stragglers) > 0 && expired(d.stragglers[0].time(), now, window) {
		d.expire(d.popStraggler())
	}
}

func (d *Distinct) expire(e entry) {
	if d.isLatest(e) {
		d.latest.remove(e.key)
	}
}

func (d *Distinct) isLatest(e entry) bool {
	latest := d.latest.find(e.key)
	return latest != nil && *latest == e.time()
}

// remove takes out a sighting before its time.
func (d *Distinct) remove(e entry) {
	d.expire(e)
	for d.inOrder.len() > 0 && !d.isLatest(*d.inOrder.at(d.inOrder.head)) {
		d.inOrder.pop()
	}
	for len(d.stragglers) > 0 && !d.isLatest(d.stragglers[0]) {
		d.popStraggler()
	}
}

// expiring counts the keys that Expire would remove at now, but not at an earlier time.
func (d *Distinct) expiring(earlier, now, window int64) (n int) {
	due := func(e entry) bool {
		if !expired(e.time(), now, window) {
			return false
		}
		if !expired(e.time(), earlier, window) && d.isLatest(e) {
			n++
		}
		return true
	}
	for pos := d.inOrder.head; pos < d.inOrder.tail && due(*d.inOrder.at(pos)); {
		pos++
	}
	var descend func(i int)
	descend = func(i int) {
		if i < len(d.stragglers) && due(d.stragglers[i]) {
			descend(2*i + 1)
			descend(2*i + 2)
		}
	}
	descend(0)
	return n
}

// The heap is written out because container/heap would allocate for each entry.

func (d *Distinct) pushStraggler(e entry) {
	heap := append(d.stragglers, e)
	i := len(heap) - 1
	for ; i > 0 && heap[(i-1)/2].time() > e.time(); i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i], d.stragglers = e, heap
}

func (d *Distinct) popStraggler() entry {
	heap := d.stragglers
	top, n := heap[0], len(heap)-1
	i := 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && heap[child+1].time() < heap[child].time() {
			child++
		}
		if heap[child].time() >= heap[n].time() {
			break
		}
		heap[i] = heap[child]
	}
	heap[i], d.stragglers = heap[n], heap[:n]
	if cap(heap) > 4*n+chunkLen {
		d.stragglers = append([]entry(nil), d.stragglers...)
	}
	return top
}

// tally is a count at some time, with its peak.
type tally struct {
	seen Distinct
	now  Hand
	peak int
}

// observe is add, after moving the time on to the sighting's.
func (t *tally) observe(s sighting, window int64) {
	t.now.Move(s.t, math.MaxInt64)
	t.add(s, window)
}

func (t *tally) add(s sighting, window int64) {
	t.seen.Expire(t.now.Time, window)
	if s.key != (Key{}) && !expired(s.t, t.now.Time, window) {
		t.seen.Add(s.key, s.t, t.now.Time)
		t.peak = max(t.peak, t.seen.Len())
	}
}
