package window

import "time"

// Dedup lets each ID through once per window. It is a Limiter of one, and treats
// time and memory in the same way.
type Dedup struct{ limiter *Limiter }

// NewDedup returns a deduplicator.
func NewDedup(window time.Duration, options ...Option) (*Dedup, error) {
	l, err := NewLimiter(1, window, options...)
	if err != nil {
		return nil, err
	}
	return &Dedup{l}, nil
}

// Seen reports whether the ID is a duplicate, and remembers it if it is not. An
// ID that keeps repeating therefore gets through once in every window.
func (d *Dedup) Seen(id string, at time.Time) (bool, error) {
	return duplicate(d.limiter.allow(id, 1, at, false))
}

// Refresh is Seen, but remembers duplicates too. Each repeat restarts the
// window, so an ID gets through again only after a whole window of silence.
func (d *Dedup) Refresh(id string, at time.Time) (bool, error) {
	return duplicate(d.limiter.allow(id, 1, at, true))
}

// Cleanup removes every ID that has expired at this time, and returns how many it removed.
func (d *Dedup) Cleanup(at time.Time) int { return d.limiter.Cleanup(at) }

// Len returns the number of IDs held.
func (d *Dedup) Len() int { return d.limiter.Len() }

// ShardedDedup is a Dedup that is safe for concurrent use.
type ShardedDedup struct{ limiter *ShardedLimiter }

// NewShardedDedup returns a deduplicator.
func NewShardedDedup(window time.Duration, options ...Option) (*ShardedDedup, error) {
	l, err := NewShardedLimiter(1, window, options...)
	if err != nil {
		return nil, err
	}
	return &ShardedDedup{l}, nil
}

// Seen is [Dedup.Seen].
func (d *ShardedDedup) Seen(id string, at time.Time) (bool, error) {
	return duplicate(d.limiter.allow(id, 1, at, false))
}

// Refresh is [Dedup.Refresh].
func (d *ShardedDedup) Refresh(id string, at time.Time) (bool, error) {
	return duplicate(d.limiter.allow(id, 1, at, true))
}

// Cleanup is [Dedup.Cleanup]. It locks one shard at a time.
func (d *ShardedDedup) Cleanup(at time.Time) int { return d.limiter.Cleanup(at) }

// Len is [Dedup.Len].
func (d *ShardedDedup) Len() int { return d.limiter.Len() }

func duplicate(d Decision, err error) (bool, error) { return err == nil && !d.Allowed, err }
