package rolling

import (
	"math"
	"slices"
)

const leafLen = 512

// longLog holds the times of a key that has too many for one block. Leaves
// keep an insert in the middle cheap however many there are.
type longLog struct {
	leaves sorted
	len    int
	spare  []int64 // so that a steady flow allocates nothing

	// One shortcut for each leaf. Without them, each reject of a key that is
	// full over a long history would walk all of it to find the next free time.
	shortcuts []shortcut
	// A shortcut holds until a time is removed or the limit changes, which ends the era.
	era   uint64
	limit int
	path  []step
}

// shortcut says that every time from `from` until `last` expires is blocked.
type shortcut struct {
	from, last int64
	era        uint64
}

type step struct {
	leaf int
	from int64
}

func newLongLog(times []int64) *longLog {
	l := &longLog{len: len(times), era: 1}
	l.addLeaf(0, times)
	return l
}

func (l *longLog) bytes() int64 {
	const perLeaf, overhead = leafLen*8 + 48, 192
	return int64(len(l.leaves))*perLeaf + int64(cap(l.spare))*8 + overhead
}

func (l *longLog) addLeaf(at int, times []int64) {
	if l.spare == nil {
		l.spare = make([]int64, 0, leafLen)
	}
	l.leaves = slices.Insert(l.leaves, at, append(l.spare, times...))
	l.shortcuts = slices.Insert(l.shortcuts, at, shortcut{})
	l.spare = nil
}

func (l *longLog) dropLeaf(at int) {
	l.spare = l.leaves[at][:0]
	l.leaves = slices.Delete(l.leaves, at, at+1)
	l.shortcuts = slices.Delete(l.shortcuts, at, at+1)
}

func (l *longLog) insert(t int64) {
	l.len++
	c := l.leaves.seek(t)
	leaf, i := c.leaf, c.i+1
	if leaf < 0 {
		leaf, i = 0, 0
	}
	if full := l.leaves[leaf]; len(full) == leafLen {
		if i == leafLen && leaf == len(l.leaves)-1 { // times in order leave full leaves behind
			l.addLeaf(leaf+1, []int64{t})
			return
		}
		l.addLeaf(leaf+1, full[leafLen/2:])
		l.leaves[leaf] = full[:leafLen/2]
		if i > leafLen/2 {
			leaf, i = leaf+1, i-leafLen/2
		}
	}
	l.leaves[leaf] = slices.Insert(l.leaves[leaf], i, t)
}

// remove takes out one copy of t, which must be there.
func (l *longLog) remove(t int64) {
	var c cursor
	if l.leaves.at(c) != t {
		c = l.leaves.seek(t)
	}
	l.cut(c.leaf, c.i, c.i+1)
}

// removeUpTo takes out the times that are at most t.
func (l *longLog) removeUpTo(t int64) {
	for l.len > 0 && l.leaves[0][0] <= t {
		l.cut(0, 0, upTo(l.leaves[0], t))
	}
}

func (l *longLog) cut(leaf, from, to int) {
	l.len -= to - from
	l.era++
	rest := append(l.leaves[leaf][:from], l.leaves[leaf][to:]...)
	l.leaves[leaf] = rest
	switch {
	case len(rest) == 0:
		l.dropLeaf(leaf)
	case leaf > 0 && len(l.leaves[leaf-1])+len(rest) <= leafLen/2:
		l.leaves[leaf-1] = append(l.leaves[leaf-1], rest...)
		l.dropLeaf(leaf)
	}
}

// lastBlocker is sorted.lastBlocker by way of the shortcuts, which it then
// points at its answer, as a union-find compresses paths.
func (l *longLog) lastBlocker(t, window int64, limit int) (last int64, blocked bool) {
	if limit != l.limit {
		l.limit = limit
		l.era++
	}
	l.path = l.path[:0]
	for t != math.MaxInt64 {
		here := step{max(l.leaves.seek(t).leaf, 0), t}
		if s := l.shortcuts[here.leaf]; s.era == l.era && s.from <= t && !expired(s.last, t, window) {
			last, here.from = s.last, s.from
		} else if first, ok := l.leaves.blocker(t, window, limit); ok {
			last = first
		} else {
			break
		}
		if n := len(l.path); n == 0 || l.path[n-1].leaf != here.leaf {
			l.path = append(l.path, here)
		}
		t = Add(last, window)
	}
	for _, here := range l.path {
		if s := &l.shortcuts[here.leaf]; s.era != l.era || s.last <= last {
			*s = shortcut{here.from, last, l.era}
		}
	}
	return last, len(l.path) > 0
}
