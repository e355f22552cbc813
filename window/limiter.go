package window

import (
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/rolling"
)

// Limiter allows each client at most a number of requests in any window. It is
// the exact sliding-window log: only accepted requests use capacity, and each
// has expired at exactly one window.
//
// Each client's times may run independently of the others'. A call expires
// that client's requests up to its own time; a request earlier than one that is
// still held is allowed if no window would then hold too many.
//
// A client that stops calling is held until Cleanup, unless WithSelfExpiry is given.
type Limiter struct {
	hasher hasher
	max    int
	core   *rolling.Limiter
}

// NewLimiter returns a limiter of max requests per window.
func NewLimiter(max int, window time.Duration, options ...Option) (*Limiter, error) {
	s, err := configure(max, window, options)
	if err != nil {
		return nil, err
	}
	return &Limiter{newHasher(), max, rolling.NewLimiter(int64(window), max, s.selfExpiry)}, nil
}

// Allow decides a client's request, and counts it if it is allowed.
func (l *Limiter) Allow(id string, at time.Time) (Decision, error) {
	return l.allow(id, l.max, at, false)
}

// AllowLimit is Allow with this client's own limit. A limit of 0 blocks it.
func (l *Limiter) AllowLimit(id string, max int, at time.Time) (Decision, error) {
	return l.allow(id, max, at, false)
}

func (l *Limiter) allow(id string, max int, at time.Time, refresh bool) (Decision, error) {
	k, t, err := l.hasher.request(id, max, at)
	if err != nil {
		return Decision{}, err
	}
	return decide(l.core.Allow(k, t, max, refresh)), nil
}

// Accepted returns the times of the client's accepted requests in the window
// that ends at at, oldest first. Like Allow, it expires the older ones.
func (l *Limiter) Accepted(id string, at time.Time) ([]time.Time, error) {
	k, t, err := l.hasher.request(id, 0, at)
	if err != nil {
		return nil, err
	}
	return toTimes(l.core.Within(k, t)), nil
}

// Cleanup removes every client whose requests have all expired at this time,
// and returns how many it removed.
func (l *Limiter) Cleanup(at time.Time) int { return l.core.Cleanup(rolling.Nanos(at)) }

// Len returns the number of clients held.
func (l *Limiter) Len() int { return l.core.Len() }

// ShardedLimiter is a Limiter that is safe for concurrent use.
type ShardedLimiter struct {
	hasher hasher
	max    int
	shards *shards[*rolling.Limiter]
}

// NewShardedLimiter returns a limiter of max requests per window.
func NewShardedLimiter(max int, window time.Duration, options ...Option) (*ShardedLimiter, error) {
	s, err := configure(max, window, options)
	if err != nil {
		return nil, err
	}
	core := func() *rolling.Limiter { return rolling.NewLimiter(int64(window), max, s.selfExpiry) }
	return &ShardedLimiter{newHasher(), max, newShards(core)}, nil
}

// Allow is [Limiter.Allow].
func (l *ShardedLimiter) Allow(id string, at time.Time) (Decision, error) {
	return l.allow(id, l.max, at, false)
}

// AllowLimit is [Limiter.AllowLimit].
func (l *ShardedLimiter) AllowLimit(id string, max int, at time.Time) (Decision, error) {
	return l.allow(id, max, at, false)
}

func (l *ShardedLimiter) allow(id string, max int, at time.Time, refresh bool) (Decision, error) {
	k, t, err := l.hasher.request(id, max, at)
	if err != nil {
		return Decision{}, err
	}
	s := l.shards.lock(k)
	defer s.Unlock()
	return decide(s.core.Allow(k, t, max, refresh)), nil
}

// Accepted is [Limiter.Accepted].
func (l *ShardedLimiter) Accepted(id string, at time.Time) ([]time.Time, error) {
	k, t, err := l.hasher.request(id, 0, at)
	if err != nil {
		return nil, err
	}
	s := l.shards.lock(k)
	defer s.Unlock()
	return toTimes(s.core.Within(k, t)), nil
}

// Cleanup is [Limiter.Cleanup]. It locks one shard at a time.
func (l *ShardedLimiter) Cleanup(at time.Time) int {
	return l.shards.sum(func(core *rolling.Limiter) int { return core.Cleanup(rolling.Nanos(at)) })
}

// Len is [Limiter.Len].
func (l *ShardedLimiter) Len() int { return l.shards.sum((*rolling.Limiter).Len) }
