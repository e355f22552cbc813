package window

import (
	"sync"

	"github.com/dedupconsumer/dedupconsumer/internal/rolling"
)

const shardCount = 32

// shards spreads keys over several cores, each with its own lock.
type shards[Core any] [shardCount]shard[Core]

type shard[Core any] struct {
	sync.Mutex
	core Core
	_    [112]byte // keeps neighbouring locks off one another's cache lines
}

func newShards[Core any](core func() Core) *shards[Core] {
	s := new(shards[Core])
	for i := range s {
		s[i].core = core()
	}
	return s
}

// lock returns the key's shard, locked.
func (s *shards[Core]) lock(k rolling.Key) *shard[Core] {
	shard := &s[k.Shard(shardCount)]
	shard.Lock()
	return shard
}

// each visits the cores, locking one at a time.
func (s *shards[Core]) each(visit func(Core)) {
	for i := range s {
		s[i].Lock()
		visit(s[i].core)
		s[i].Unlock()
	}
}

func (s *shards[Core]) sum(count func(Core) int) (total int) {
	s.each(func(core Core) { total += count(core) })
	return total
}
