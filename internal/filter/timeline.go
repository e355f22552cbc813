package filter

import (
	"cmp"
	"iter"
	"slices"
	"time"
	"unsafe"

	"github.com/dedupconsumer/dedupconsumer/internal/rolling"
)

// A sighting is one record of one key.
type sighting struct {
	key  uint64
	time int64
}

// timeline holds sightings in any order, to be read by key and time. It is split
// by key, so that growing copies little and sorting stays in the cache.
type timeline struct {
	shards [256][]sighting
}

// add returns how many more bytes the timeline takes.
func (t *timeline) add(key uint64, time int64) int64 {
	shard := &t.shards[key>>56]
	before := cap(*shard)
	*shard = append(*shard, sighting{key, time})
	return int64(cap(*shard)-before) * int64(unsafe.Sizeof(sighting{}))
}

// keys yields each key's sightings in time order.
func (t *timeline) keys() iter.Seq[[]sighting] {
	return func(yield func([]sighting) bool) {
		for _, rest := range &t.shards {
			slices.SortFunc(rest, func(a, b sighting) int {
				if a.key != b.key {
					return cmp.Compare(a.key, b.key)
				}
				return cmp.Compare(a.time, b.time)
			})
			for len(rest) > 0 {
				n := 1
				for n < len(rest) && rest[n].key == rest[0].key {
					n++
				}
				if !yield(rest[:n]) {
					return
				}
				rest = rest[n:]
			}
		}
	}
}

// peaks returns, sorted, each key's most sightings within a span shorter than window.
func (t *timeline) peaks(window time.Duration) []int64 {
	var peaks []int64
	for seen := range t.keys() {
		peak, first := 0, 0
		for last := range seen {
			for rolling.Sub(seen[last].time, seen[first].time) >= int64(window) {
				first++
			}
			peak = max(peak, last-first+1)
		}
		peaks = append(peaks, int64(peak))
	}
	slices.Sort(peaks)
	return peaks
}

// gaps returns, sorted, the times between each key's consecutive sightings.
func (t *timeline) gaps() []int64 {
	var gaps []int64
	for seen := range t.keys() {
		for i := 1; i < len(seen); i++ {
			gaps = append(gaps, rolling.Sub(seen[i].time, seen[i-1].time))
		}
	}
	slices.Sort(gaps)
	return gaps
}
