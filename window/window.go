// Package window has rolling-window rate limiters, a deduplicator and a counter
// of distinct IDs. Time is always an argument, so the same calls give the same
// answers live, in a replay and in a test.
//
//	Limiter  exact: at most max requests in any window; 8 bytes for each one held
//	Counter  approximate: two counters for each client, whatever the limit
//	Dedup    one sighting of an ID per window
//	Unique   how many distinct IDs the last window had
//
// These are for one goroutine at a time. Each has a Sharded form with the same
// methods that is safe for concurrent use. Package redislimit shares the exact
// limit between machines.
//
// IDs are not stored. They are known by 96 bits of a hash with a random seed, so
// long IDs cost nothing extra and the garbage collector has nothing to scan.
// Nothing here starts a goroutine or reads the wall clock.
package window

import (
	"errors"
	"hash/maphash"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/rolling"
)

// The errors for bad arguments.
var (
	ErrEmptyID = errors.New("window: the ID is empty")
	ErrWindow  = errors.New("window: the window must be positive")
	ErrLimit   = errors.New("window: the limit must not be negative")
	ErrTime    = errors.New("window: the time is outside the years 1678 to 2261")
)

// Never is the RetryAfter of a client whose limit is 0. It is negative.
const Never = rolling.Never

// Decision is the answer to one request.
type Decision struct {
	Allowed    bool
	Remaining  int           // how many more requests would be allowed at the same time
	RetryAfter time.Duration // how much later a refused request would have been allowed, or Never
}

func decide(remaining int, wait time.Duration) Decision {
	return Decision{Allowed: wait == 0, Remaining: remaining, RetryAfter: wait}
}

// Option changes how a Limiter, Counter or Dedup works.
type Option func(*settings)

type settings struct{ selfExpiry bool }

// WithSelfExpiry lets each call forget whatever has expired at its time, for all
// clients, so that memory stays bounded without Cleanup. Use it only where the
// callers share one clock: a call with a later time expires the others' requests.
// It costs 20 bytes for each request held.
func WithSelfExpiry() Option { return func(s *settings) { s.selfExpiry = true } }

func configure(max int, window time.Duration, options []Option) (s settings, err error) {
	switch {
	case window <= 0:
		return s, ErrWindow
	case max < 0:
		return s, ErrLimit
	}
	for _, option := range options {
		option(&s)
	}
	return s, nil
}

// hasher turns IDs into keys. Its seeds are random because clients may choose their IDs.
type hasher [2]maphash.Seed

func newHasher() hasher { return hasher{maphash.MakeSeed(), maphash.MakeSeed()} }

// request checks a call's arguments and puts them in the core's terms.
func (h *hasher) request(id string, max int, at time.Time) (k rolling.Key, t int64, err error) {
	const from1678, until2262 = -9214560000, 9214646400
	switch seconds := at.Unix(); {
	case id == "":
		return k, 0, ErrEmptyID
	case max < 0:
		return k, 0, ErrLimit
	case seconds < from1678 || seconds >= until2262:
		return k, 0, ErrTime
	}
	return rolling.MakeKey(maphash.String(h[0], id), maphash.String(h[1], id)), at.UnixNano(), nil
}

func toTimes(nanos []int64) (times []time.Time) {
	for _, t := range nanos {
		times = append(times, time.Unix(0, t))
	}
	return times
}
