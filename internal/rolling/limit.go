package rolling

import (
	"slices"
	"time"
	"unsafe"
)

// Limit is the sliding-window log for a stream in which most keys are far from
// their limit. Keys are hashed to groups, and a group only counts its entries
// and chains them through the deque. While a whole group has fewer than the
// limit, so has each of its keys, and one look at a small array settles it. When
// a group fills up, its keys are given logs.
type Limit struct {
	exact
	groups []group
	// links runs beside the deque: the position of the previous entry of the same group.
	links deque[uint32]
	// perGroup is the most entries that a group has on average.
	perGroup int
}

type group struct {
	last    uint32 // the position of the newest chained entry
	chained uint32 // entries whose keys have no log
	logged  uint32 // entries whose keys have one
}

// longestChain bounds the pause to follow a chain, which is a cache miss a link.
const longestChain = 256

// NewLimit returns an empty window. usualLimit only tunes it.
func NewLimit(window, grace int64, usualLimit int) *Limit {
	l := &Limit{perGroup: min(max(usualLimit/8, 2), 12)}
	l.init(l, window, grace)
	return l
}

func (l *Limit) group(k Key) *group { return &l.groups[k.home(len(l.groups))] }

// find returns the key's log, without looking if its group has none.
func (l *Limit) find(g *group, k Key) ref {
	if g.logged == 0 {
		return ref{}
	}
	return l.logs.find(k)
}

// Wait returns how much later than t a record would pass under this limit:
// 0 if it passes at t, and Never if the limit is 0.
func (l *Limit) Wait(k Key, t int64, limit int) time.Duration {
	var r ref
	if len(l.groups) > 0 {
		g := l.group(k)
		if int(g.chained)+int(g.logged) < limit {
			return 0
		}
		if r = l.find(g, k); r.log == nil && int(g.chained) >= limit {
			l.unchain(g)
			r = l.find(g, k)
		}
	}
	return l.logs.wait(r, t, l.window, limit)
}

// Standing returns where a key stands at t.
func (l *Limit) Standing(k Key, t int64, limit int) Standing {
	if len(l.groups) > 0 {
		l.unchain(l.group(k))
	}
	return l.logs.standing(l.logs.find(k), t, l.window, limit)
}

// Add remembers a record.
func (l *Limit) Add(k Key, t int64) {
	if l.len() >= len(l.groups)*l.perGroup {
		l.regroup()
	}
	g := l.group(k)
	if g.chained >= longestChain {
		l.unchain(g)
	}
	l.push(makeEntry(k, t))
	l.links.push(g.last)
	if r := l.find(g, k); r.log != nil {
		l.logs.add(r, t)
		g.logged++
	} else {
		g.last = uint32(l.tail - 1)
		g.chained++
	}
}

// unchain gives logs to all of a group's keys.
func (l *Limit) unchain(g *group) {
	chain := make([]entry, 0, longestChain)
	for pos := uint64(g.last); len(chain) < int(g.chained); pos = uint64(*l.links.at(pos)) {
		chain = append(chain, *l.at(pos))
	}
	for _, e := range slices.Backward(chain) {
		l.logs.add(l.logs.find(e.key), e.time())
	}
	g.logged, g.chained = g.logged+g.chained, 0
}

// regroup sizes the groups for four times the entries, in one pass over the deque.
func (l *Limit) regroup() {
	if l.groups == nil {
		l.links = deque[uint32]{head: l.head, tail: l.head}
	}
	l.groups = make([]group, 4*l.len()/l.perGroup+64)
	l.logs.each(func(r ref) { l.group(r.key).logged += uint32(l.logs.count(r)) })
	for pos := l.head; pos < l.tail; pos++ {
		if ahead := pos + GroupLen; ahead < l.tail {
			prefetchWhole(l.group(l.at(ahead).key))
		}
		k := l.at(pos).key
		if g := l.group(k); l.find(g, k).log == nil {
			*l.links.at(pos), g.last = g.last, uint32(pos)
			g.chained++
		}
	}
}

func (l *Limit) prepare(keys []Key)         { l.prefetch(keys, 1) }
func (l *Limit) prepareToForget(keys []Key) { l.prefetch(keys, 0) }

// prefetch fetches the keys' groups. For those that may have logs, it then fetches
// their slots, and then their oldest (end 0) or newest (end 1) times.
func (l *Limit) prefetch(keys []Key, end int) {
	if len(l.groups) == 0 {
		return
	}
	for _, k := range keys {
		prefetchWhole(l.group(k))
	}
	if l.logs.bytes < fitsInCache {
		return
	}
	var logged [GroupLen]Key
	n := 0
	for _, k := range keys {
		if l.group(k).logged > 0 {
			l.logs.prefetchSlot(k)
			logged[n] = k
			n++
		}
	}
	for _, k := range logged[:n] {
		l.logs.prefetchTime(k, end)
	}
}

func (l *Limit) replay(e entry) { l.Add(e.key, e.time()) }

func (l *Limit) forget(e entry) {
	l.links.pop()
	g := l.group(e.key)
	if r := l.find(g, e.key); r.log != nil {
		l.logs.remove(r, e.time())
		g.logged--
	} else {
		g.chained-- // the oldest of a chain drops off its end
	}
	if len(l.groups) > 256 && l.len()*8 < len(l.groups)*l.perGroup {
		l.regroup()
	}
}

func (l *Limit) requeued(e entry) {
	g := l.group(e.key)
	l.links.pop()
	l.links.push(g.last)
	if l.find(g, e.key).log == nil {
		g.last = uint32(l.tail - 1)
	}
}

func (l *Limit) clear() { l.logs, l.groups, l.links = Logs{}, nil, deque[uint32]{} }

func (l *Limit) bytes() int64 {
	return l.logs.bytes + l.links.bytes() + int64(len(l.groups))*int64(unsafe.Sizeof(group{}))
}
