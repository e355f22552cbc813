// Package redislimit keeps the exact sliding-window limit of package window in
// Redis, so that several machines can share it.
//
// Each decision is one script on one key, so it is atomic and works on Redis
// Cluster. It costs a round trip; where each client already has one owner, as
// with Kafka's partitions, window.Limiter gives the same answers without one.
package redislimit

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/dedupconsumer/dedupconsumer/window"
)

//go:embed allow.lua
var allowSource string

var allowScript = redis.NewScript(allowSource)

// DefaultSlack is how long a key outlives its window unless WithSlack says otherwise.
const DefaultSlack = time.Minute

// Limiter allows each client at most a number of requests in any window. It is
// safe for concurrent use.
type Limiter struct {
	client redis.Cmdable
	prefix string
	max    int
	window time.Duration
	slack  time.Duration
}

// Option changes how a Limiter is set up.
type Option func(*Limiter)

// WithSlack sets how long, by Redis's clock, a key outlives the window of its
// last accepted request. It must cover how far callers' times may lag behind.
func WithSlack(slack time.Duration) Option {
	return func(l *Limiter) { l.slack = slack }
}

// New returns a limiter whose keys are name:window:id. Limiters with the same
// name and window share their counts. It does not contact Redis.
func New(client redis.Cmdable, name string, max int, length time.Duration, options ...Option) (*Limiter, error) {
	l := &Limiter{client: client, prefix: name + ":" + length.String() + ":", max: max, window: length, slack: DefaultSlack}
	for _, option := range options {
		option(l)
	}
	switch {
	case length <= 0:
		return nil, window.ErrWindow
	case max < 0:
		return nil, window.ErrLimit
	case client == nil || name == "":
		return nil, errors.New("redislimit: a client and a name are required")
	case l.slack < 0:
		return nil, errors.New("redislimit: the slack must not be negative")
	}
	return l, nil
}

// Allow decides a client's request, and counts it if it is allowed. If go-redis
// sends the call again because a reply was lost, it still counts once.
//
// With an error the decision is to deny, though the request may have been counted.
func (l *Limiter) Allow(ctx context.Context, id string, at time.Time) (window.Decision, error) {
	return l.AllowLimit(ctx, id, l.max, at)
}

// AllowLimit is Allow with this client's own limit. A limit of 0 blocks it.
func (l *Limiter) AllowLimit(ctx context.Context, id string, max int, at time.Time) (window.Decision, error) {
	const requestLength = 16 // 80 random bits
	return l.AllowRequest(ctx, id, rand.Text()[:requestLength], max, at)
}

// AllowRequest is AllowLimit for callers who retry after an error themselves.
// Calls with the same id, request and time count as one.
func (l *Limiter) AllowRequest(ctx context.Context, id, request string, max int, at time.Time) (window.Decision, error) {
	switch err := check(id, at); {
	case err != nil:
		return window.Decision{}, err
	case request == "":
		return window.Decision{}, window.ErrEmptyID
	case max < 0:
		return window.Decision{}, window.ErrLimit
	}
	ttl := l.window.Milliseconds() + l.slack.Milliseconds() + 2 // each is rounded down
	reply, err := allowScript.Run(ctx, l.client, []string{l.prefix + id}, encodeTime(at), request,
		max, int64(l.window/time.Second), int64(l.window%time.Second), ttl).Int64Slice()
	if err != nil {
		return window.Decision{}, fmt.Errorf("redislimit: %w", err)
	}
	allowed, used, seconds, nanos := reply[0] == 1, int(reply[1]), reply[2], reply[3]
	switch {
	case allowed:
		return window.Decision{Allowed: true, Remaining: max - min(used, max)}, nil
	case max == 0:
		return window.Decision{RetryAfter: window.Never}, nil
	}
	return window.Decision{RetryAfter: time.Unix(seconds-bias, nanos).Sub(at)}, nil
}

// Accepted returns the times of the client's accepted requests in the window
// that ends at at, oldest first. Like Allow, it expires the older ones.
func (l *Limiter) Accepted(ctx context.Context, id string, at time.Time) ([]time.Time, error) {
	if err := check(id, at); err != nil {
		return nil, err
	}
	var members *redis.StringSliceCmd
	_, err := l.client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.ZRemRangeByLex(ctx, l.prefix+id, "-", past(at.Add(-l.window)))
		members = tx.ZRangeByLex(ctx, l.prefix+id, &redis.ZRangeBy{Min: "-", Max: past(at)})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("redislimit: %w", err)
	}
	var times []time.Time
	for _, member := range members.Val() {
		var seconds, nanos int64
		if _, err := fmt.Sscanf(member, "%13d%9d:", &seconds, &nanos); err != nil {
			return nil, fmt.Errorf("redislimit: the key holds something other than requests: %w", err)
		}
		times = append(times, time.Unix(seconds-bias, nanos))
	}
	return times, nil
}

// bias is added to Unix seconds so that every time is positive and sorts as text.
const bias = 2e12

func encodeTime(t time.Time) string {
	return fmt.Sprintf("%013d%09d", t.Unix()+bias, t.Nanosecond())
}

// past is the script's function of that name.
func past(t time.Time) string { return "(" + encodeTime(t) + ";" }

func check(id string, at time.Time) error {
	if id == "" {
		return window.ErrEmptyID
	}
	if year := at.UTC().Year(); year < 1678 || year > 2261 {
		return window.ErrTime
	}
	return nil
}
