package rolling

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// farPast is how far behind the bulk a time must be to come from a zero or a wrong unit.
const farPast = int64(20 * 365 * 24 * time.Hour)

// Recount returns the count at the stream's end, and the highest before it. It
// sorts all that is remembered, so it is slow, but the records' order does not matter.
func (c *Census) Recount() (final, peak int) {
	if c.len() == 0 {
		return 0, c.peak
	}
	entries := make([]entry, 0, c.len())
	for pos := c.head; pos < c.tail; pos++ {
		entries = append(entries, *c.at(pos))
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.time(), b.time()) })
	upTo := func(t int64) int {
		return sort.Search(len(entries), func(i int) bool { return entries[i].time() > t })
	}
	bulk := entries[(len(entries)-1)/2].time()

	// Records that end where their times do tell strays apart. Otherwise only the wall clock can.
	ceiling := c.horizon(bulk)
	ending := c.recent[max(len(c.recent)-1-len(entries)/4, 0):]
	if medianTime(ending) >= entries[len(entries)*2/3].time() {
		ceiling = c.recentCeiling()
	}
	end := c.latest(ceiling)
	if n := upTo(ceiling); n > 0 {
		c.date(entries[n-1].time(), &end, ceiling)
	}

	last := tally{now: end}
	for _, e := range entries[upTo(Sub(end.Time, c.window)):upTo(Add(end.Time, c.window-1))] {
		last.add(sighting{e.key, e.time()}, c.window)
	}
	var all tally
	for _, e := range entries[upTo(Sub(bulk, farPast)):upTo(c.horizon(bulk))] {
		all.observe(sighting{e.key, e.time()}, c.window)
	}
	if c.head > 0 { // some are forgotten
		peak = c.peak
	}
	return last.seen.Len(), max(peak, all.peak, last.peak)
}
