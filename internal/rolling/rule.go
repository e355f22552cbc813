package rolling

import (
	"math"
	"sort"
)

// sorted is one key's times in ascending order, in one or more leaves, none of
// them empty. The rule of the sliding-window log is written here, once.
type sorted [][]int64

// cursor is the place of one time in a sorted. Its leaf is -1 before the first.
type cursor struct{ leaf, i int }

func (s sorted) at(c cursor) int64 { return s[c.leaf][c.i] }

func (s sorted) last() cursor { return cursor{len(s) - 1, len(s[len(s)-1]) - 1} }

// upTo counts the times that are at most t.
func upTo(times []int64, t int64) int {
	low, high := 0, len(times)
	for low < high {
		if mid := int(uint(low+high) >> 1); times[mid] <= t {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

// seek finds the last time that is at most t.
func (s sorted) seek(t int64) cursor {
	if last := s.last(); s.at(last) <= t {
		return last
	}
	leaf := sort.Search(len(s), func(i int) bool { return s[i][0] > t }) - 1
	if leaf < 0 {
		return cursor{leaf: -1}
	}
	return cursor{leaf, upTo(s[leaf], t) - 1}
}

// back moves n times towards the first.
func (s sorted) back(c cursor, n int) cursor {
	for c.i -= n; c.i < 0 && c.leaf >= 0; {
		if c.leaf--; c.leaf >= 0 {
			c.i += len(s[c.leaf])
		}
	}
	return c
}

// blocker looks for limit times that would lie with t in a span shorter than
// the window. Only neighbours need be tried. It returns the first time of the
// latest such run, so everything from t until that time expires is blocked.
func (s sorted) blocker(t, window int64, limit int) (first int64, blocked bool) {
	high := s.seek(Add(t, window-1))
	low := s.back(high, limit-1)
	for low.leaf >= 0 {
		// Step both cursors back together as far as their leaves allow.
		n := min(low.i, high.i) + 1
		firsts, lasts := s[low.leaf][low.i+1-n:][:n], s[high.leaf][high.i+1-n:][:n]
		for i := n - 1; i >= 0; i-- {
			if expired(firsts[i], t, window) {
				return 0, false
			}
			if uint64(lasts[i]-firsts[i]) < uint64(window) {
				return firsts[i], true
			}
		}
		low, high = s.back(low, n), s.back(high, n)
	}
	return 0, false
}

// lastBlocker follows blockers from t on until it meets a free time, and
// returns the one whose expiry frees that time.
func (s sorted) lastBlocker(t, window int64, limit int) (last int64, blocked bool) {
	for {
		first, ok := s.blocker(t, window, limit)
		if !ok {
			return last, blocked
		}
		last, blocked = first, true
		if t = Add(first, window); t == math.MaxInt64 {
			return last, true
		}
	}
}

// fullest returns the most times that lie with t in a span shorter than the window.
func (s sorted) fullest(t, window int64, limit int) int {
	return sort.Search(limit, func(n int) bool {
		_, blocked := s.blocker(t, window, n+1)
		return !blocked
	})
}

// within yields the times in (t-window, t], newest first.
func (s sorted) within(t, window int64, yield func(int64)) {
	for c := s.seek(t); c.leaf >= 0 && !expired(s.at(c), t, window); c = s.back(c, 1) {
		yield(s.at(c))
	}
}
