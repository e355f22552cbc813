// Package rolling holds the structures behind every rolling window, for both
// the window library and the pipeline. It knows nothing of I/O, goroutines or
// the wall clock. Times are Unix nanoseconds, and keys are 96-bit fingerprints.
//
// Each window is a hash map paired with a deque. The map answers every
// question; the deque holds arrival order and says only what to forget next.
//
//	deque   head -> | key time | key time | key time | <- tail   20 bytes an entry
//	                     ^           ^
//	index   | 12 tags, 12 positions |                 Dedup: each key's last arrival
//	groups  | count, newest position |                Limit: keys far from their limit
//	Logs    | key, oldest, newest, offset |           keys that need their times sorted
//	                                 v
//	        arena | t t t t | t t t t t t t t |       past 256 times, a longLog
//
// Dedup, Limit, Counts and Census serve the pipeline: each is built on a Queue,
// which forgets by the stream's Clock and saves itself. Limiter, Counter and
// Unique serve the library, where the caller's time says what has expired.
//
// Every large map is cut into 64 parts that grow and shrink on their own, so there is
// no long pause and memory never doubles. The bulk is free of pointers and
// costs the garbage collector nothing.
package rolling

import (
	"math"
	"time"
)

// Key is a fingerprint. It must come from a keyed hash: its bits are used as
// they are to place it in a map.
type Key struct{ a, b, c uint32 }

// MakeKey makes a key from 128 bits of hash.
func MakeKey(h1, h2 uint64) Key {
	if h1 == 0 {
		h1 = 1 // the zero Key marks an empty slot
	}
	return Key{uint32(h1), uint32(h1 >> 32), uint32(h2)}
}

const (
	partBits = 6
	parts    = 1 << partBits
)

func (k Key) part() uint32 { return k.a >> (32 - partBits) }

// home picks one of n places. It keeps the keys' order whatever n is, so that
// a resize writes memory in sequence.
func (k Key) home(n int) int { return int(uint64(k.b) * uint64(n) >> 32) }

// Shard picks one of n shards, by bits that no map uses for placement.
func (k Key) Shard(n uint32) uint32 { return k.c % n }

// Never is the wait of a key whose limit is zero.
const Never time.Duration = -1

// Nanos is UnixNano, but stops at the ends of the range where that wraps.
func Nanos(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

// Add returns a+b, or the nearest int64 if that overflows.
func Add(a, b int64) int64 {
	sum := a + b
	if (a^sum)&(b^sum) < 0 {
		return math.MaxInt64 ^ a>>63
	}
	return sum
}

// Sub returns a-b, or the nearest int64 if that overflows.
func Sub(a, b int64) int64 {
	diff := a - b
	if (a^b)&(a^diff) < 0 {
		return math.MaxInt64 ^ a>>63
	}
	return diff
}

// expired reports whether t is at least a window before now.
func expired(t, now, window int64) bool {
	return t <= now && uint64(now-t) >= uint64(window)
}

// waitFor returns how long after now the time t expires.
func waitFor(t, now, window int64) time.Duration {
	return time.Duration(Add(Sub(t, now), window))
}
