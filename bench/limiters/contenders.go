package main

import (
	"context"
	"strings"
	"time"

	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	"golang.org/x/time/rate"

	"github.com/dedupconsumer/dedupconsumer/window"
)

type allowFunc func(id string, at time.Time) bool

type contender struct {
	name string
	make func(limit int) (allowFunc, error)
}

var contenders = []contender{
	{"window.Limiter", func(limit int) (allowFunc, error) {
		l, err := window.NewLimiter(limit, length)
		return func(id string, at time.Time) bool {
			d, _ := l.Allow(id, at)
			return d.Allowed
		}, err
	}},
	{"window.ShardedLimiter", func(limit int) (allowFunc, error) {
		l, err := window.NewShardedLimiter(limit, length)
		return func(id string, at time.Time) bool {
			d, _ := l.Allow(id, at)
			return d.Allowed
		}, err
	}},
	{"map of deques", mapOfDeques},
	{"x/time/rate in a map", tokenBuckets},
	{"sethvargo/go-limiter", goLimiter},
	{"throttled", gcra},
}

// mapOfDeques is the exact limiter that one would write by hand, for times in
// order: a ring of the last accepted times for each client, with no lock.
func mapOfDeques(limit int) (allowFunc, error) {
	type deque struct {
		times     []int64
		head, len int
	}
	clients := map[string]*deque{}
	return func(id string, at time.Time) bool {
		d, t := clients[id], at.UnixNano()
		if d == nil {
			d = &deque{times: make([]int64, limit)}
			clients[strings.Clone(id)] = d
		}
		for d.len > 0 && t-d.times[d.head] >= int64(length) {
			if d.head, d.len = d.head+1, d.len-1; d.head == limit {
				d.head = 0
			}
		}
		if d.len == limit {
			return false
		}
		tail := d.head + d.len
		if tail >= limit {
			tail -= limit
		}
		d.times[tail] = t
		d.len++
		return true
	}, nil
}

func tokenBuckets(limit int) (allowFunc, error) {
	clients := map[string]*rate.Limiter{}
	return func(id string, at time.Time) bool {
		l := clients[id]
		if l == nil {
			l = rate.NewLimiter(rate.Limit(float64(limit)/length.Seconds()), limit)
			clients[strings.Clone(id)] = l
		}
		return l.AllowN(at, 1)
	}, nil
}

// goLimiter cannot be told the time. It reads the wall clock, so it allows fewer.
func goLimiter(limit int) (allowFunc, error) {
	store, err := memorystore.New(&memorystore.Config{Tokens: uint64(limit), Interval: length, DisablePurge: true})
	return func(id string, _ time.Time) bool {
		_, _, _, ok, _ := store.Take(context.Background(), id)
		return ok
	}, err
}

func gcra(limit int) (allowFunc, error) {
	store, err := memstore.New(0)
	if err != nil {
		return nil, err
	}
	var now time.Time
	store.SetTimeNow(func() time.Time { return now })
	quota := throttled.RateQuota{MaxRate: throttled.PerDuration(limit, length), MaxBurst: limit - 1}
	l, err := throttled.NewGCRARateLimiterCtx(throttled.WrapStoreWithContext(store), quota)
	return func(id string, at time.Time) bool {
		now = at
		limited, _, _ := l.RateLimitCtx(context.Background(), id, 1)
		return !limited
	}, err
}
