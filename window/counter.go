package window

import (
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/rolling"
)

// Counter approximates a Limiter in constant memory for each client. It cuts
// time into fixed windows, counted from 1970, and refuses a request when
//
//	current + previous * (the share of the previous window still in view) >= max
//
// That assumes the previous window's requests were evenly spread, so on bursts
// it errs both ways. A request dated in the client's previous fixed window
// counts as at the start of the current one; an earlier one starts it afresh.
type Counter struct {
	hasher hasher
	max    int
	core   *rolling.Counter
}

// NewCounter returns a counter of about max requests per window.
func NewCounter(max int, window time.Duration, options ...Option) (*Counter, error) {
	s, err := configure(max, window, options)
	if err != nil {
		return nil, err
	}
	return &Counter{newHasher(), max, rolling.NewCounter(int64(window), s.selfExpiry)}, nil
}

// Allow decides a client's request, and counts it if it is allowed.
func (c *Counter) Allow(id string, at time.Time) (Decision, error) {
	return c.AllowLimit(id, c.max, at)
}

// AllowLimit is Allow with this client's own limit. A limit of 0 blocks it.
func (c *Counter) AllowLimit(id string, max int, at time.Time) (Decision, error) {
	k, t, err := c.hasher.request(id, max, at)
	if err != nil {
		return Decision{}, err
	}
	return decide(c.core.Allow(k, t, max)), nil
}

// Cleanup removes every client whose counts are out of view at this time, and
// returns how many it removed.
func (c *Counter) Cleanup(at time.Time) int { return c.core.Cleanup(rolling.Nanos(at)) }

// Len returns the number of clients held.
func (c *Counter) Len() int { return c.core.Len() }

// ShardedCounter is a Counter that is safe for concurrent use.
type ShardedCounter struct {
	hasher hasher
	max    int
	shards *shards[*rolling.Counter]
}

// NewShardedCounter returns a counter of about max requests per window.
func NewShardedCounter(max int, window time.Duration, options ...Option) (*ShardedCounter, error) {
	s, err := configure(max, window, options)
	if err != nil {
		return nil, err
	}
	core := func() *rolling.Counter { return rolling.NewCounter(int64(window), s.selfExpiry) }
	return &ShardedCounter{newHasher(), max, newShards(core)}, nil
}

// Allow is [Counter.Allow].
func (c *ShardedCounter) Allow(id string, at time.Time) (Decision, error) {
	return c.AllowLimit(id, c.max, at)
}

// AllowLimit is [Counter.AllowLimit].
func (c *ShardedCounter) AllowLimit(id string, max int, at time.Time) (Decision, error) {
	k, t, err := c.hasher.request(id, max, at)
	if err != nil {
		return Decision{}, err
	}
	s := c.shards.lock(k)
	defer s.Unlock()
	return decide(s.core.Allow(k, t, max)), nil
}

// Cleanup is [Counter.Cleanup]. It locks one shard at a time.
func (c *ShardedCounter) Cleanup(at time.Time) int {
	return c.shards.sum(func(core *rolling.Counter) int { return core.Cleanup(rolling.Nanos(at)) })
}

// Len is [Counter.Len].
func (c *ShardedCounter) Len() int { return c.shards.sum((*rolling.Counter).Len) }
