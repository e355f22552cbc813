package window

import (
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/rolling"
)

// Unique counts the distinct IDs of the last window exactly. The window ends at
// the latest time given to any call, so callers must share one clock. It expires
// by itself, in amortised constant time (logarithmic for a time out of order).
type Unique struct {
	hasher hasher
	core   *rolling.Unique
}

// NewUnique returns an empty count.
func NewUnique(window time.Duration) (*Unique, error) {
	if window <= 0 {
		return nil, ErrWindow
	}
	return &Unique{newHasher(), rolling.NewUnique(int64(window))}, nil
}

// Add notes that an ID was seen. Seeing it again renews it.
func (u *Unique) Add(id string, at time.Time) error {
	k, t, err := u.hasher.request(id, 0, at)
	if err == nil {
		u.core.Add(k, t)
	}
	return err
}

// Count returns how many distinct IDs were seen less than a window before at.
func (u *Unique) Count(at time.Time) int { return u.core.Count(rolling.Nanos(at)) }

// ShardedUnique is a Unique that is safe for concurrent use.
type ShardedUnique struct {
	hasher hasher
	shards *shards[*rolling.Unique]
}

// NewShardedUnique returns an empty count.
func NewShardedUnique(window time.Duration) (*ShardedUnique, error) {
	if window <= 0 {
		return nil, ErrWindow
	}
	core := func() *rolling.Unique { return rolling.NewUnique(int64(window)) }
	return &ShardedUnique{newHasher(), newShards(core)}, nil
}

// Add is [Unique.Add].
func (u *ShardedUnique) Add(id string, at time.Time) error {
	k, t, err := u.hasher.request(id, 0, at)
	if err == nil {
		s := u.shards.lock(k)
		defer s.Unlock()
		s.core.Add(k, t)
	}
	return err
}

// Count is [Unique.Count]. It locks one shard at a time.
func (u *ShardedUnique) Count(at time.Time) int {
	// The window ends at the latest time that any shard has been given.
	end := rolling.Nanos(at)
	u.shards.each(func(core *rolling.Unique) { end = core.Latest(end) })
	return u.shards.sum(func(core *rolling.Unique) int { return core.Count(end) })
}
