package redislimit_test

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/dedupconsumer/dedupconsumer/window"
	"github.com/dedupconsumer/dedupconsumer/window/redislimit"
	"github.com/dedupconsumer/dedupconsumer/window/windowtest"
)

var noon = time.Date(2025, 6, 1, 12, 0, 0, 0, time.UTC)

// bound gives a limiter the suite's methods, which take no context.
type bound struct {
	ctx     context.Context
	limiter *redislimit.Limiter
}

func (b bound) Allow(id string, at time.Time) (window.Decision, error) {
	return b.limiter.Allow(b.ctx, id, at)
}

func (b bound) AllowLimit(id string, max int, at time.Time) (window.Decision, error) {
	return b.limiter.AllowLimit(b.ctx, id, max, at)
}

func (b bound) Accepted(id string, at time.Time) ([]time.Time, error) {
	return b.limiter.Accepted(b.ctx, id, at)
}

func conform(t *testing.T, client redis.Cmdable) {
	factory := func(t *testing.T, max int, length time.Duration) (windowtest.Limiter, error) {
		l, err := redislimit.New(client, rand.Text(), max, length)
		return bound{t.Context(), l}, err
	}
	windowtest.Run(t, factory)
	windowtest.RunConcurrent(t, factory)
}

func connect(t *testing.T, options *redis.Options) *redis.Client {
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func newLimiter(t *testing.T, client redis.Cmdable, max int, length time.Duration, options ...redislimit.Option) *redislimit.Limiter {
	t.Helper()
	l, err := redislimit.New(client, "test", max, length, options...)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func want(t *testing.T, allowed bool, remaining int) func(window.Decision, error) {
	return func(got window.Decision, err error) {
		t.Helper()
		if err != nil || got.Allowed != allowed || got.Remaining != remaining {
			t.Fatalf("got %+v, %v; want allowed %v with %d remaining", got, err, allowed, remaining)
		}
	}
}

func TestConformance(t *testing.T) {
	conform(t, connect(t, &redis.Options{Addr: miniredis.RunT(t).Addr()}))
}

func TestKeysExpire(t *testing.T) {
	server := miniredis.RunT(t)
	l := newLimiter(t, connect(t, &redis.Options{Addr: server.Addr()}), 1, 10*time.Second, redislimit.WithSlack(5*time.Second))
	want(t, true, 0)(l.Allow(t.Context(), "a", noon))
	want(t, false, 0)(l.AllowLimit(t.Context(), "blocked", 0, noon))
	server.FastForward(15 * time.Second)
	if keys := server.Keys(); len(keys) != 1 || keys[0] != "test:10s:a" {
		t.Fatalf("keys at the end of the slack: %q", keys)
	}
	server.FastForward(10 * time.Millisecond)
	if keys := server.Keys(); len(keys) != 0 {
		t.Fatalf("keys after the slack: %q", keys)
	}
}

// lossyConn loses a reply when told to, after the server has done its work.
type lossyConn struct {
	net.Conn
	lose *atomic.Bool
}

func (c lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.lose.Swap(false) {
		_ = c.Close()
		return 0, io.EOF
	}
	return n, err
}

func testLostReply(t *testing.T, address string) {
	var lose atomic.Bool
	var dials atomic.Int32
	l := newLimiter(t, connect(t, &redis.Options{
		Addr: address,
		Dialer: func(ctx context.Context, network, address string) (net.Conn, error) {
			dials.Add(1)
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return lossyConn{conn, &lose}, err
		},
	}), 3, time.Minute)
	want(t, true, 2)(l.Allow(t.Context(), "lost", noon))
	for remaining := 1; remaining >= 0; remaining-- { // the second takes the last place
		lose.Store(true)
		want(t, true, remaining)(l.Allow(t.Context(), "lost", noon))
	}
	want(t, false, 0)(l.Allow(t.Context(), "lost", noon))
	if dials.Load() != 3 {
		t.Errorf("%d connections were made; want one more for each lost reply", dials.Load())
	}
}

func TestLostReplyCountsOnce(t *testing.T) { testLostReply(t, miniredis.RunT(t).Addr()) }

func TestCallersOwnRetryCountsOnce(t *testing.T) {
	l := newLimiter(t, connect(t, &redis.Options{Addr: miniredis.RunT(t).Addr()}), 1, time.Minute)
	want(t, true, 0)(l.AllowRequest(t.Context(), "a", "request-1", 1, noon))
	want(t, true, 0)(l.AllowRequest(t.Context(), "a", "request-1", 1, noon))
	want(t, false, 0)(l.AllowRequest(t.Context(), "a", "request-2", 1, noon))
}

func TestRedisDownIsAnError(t *testing.T) {
	server := miniredis.RunT(t)
	l := newLimiter(t, connect(t, &redis.Options{Addr: server.Addr(), MaxRetries: -1, DialerRetries: 1}), 5, time.Minute)
	want(t, true, 4)(l.Allow(t.Context(), "a", noon))
	server.Close()
	if decision, err := l.Allow(t.Context(), "a", noon); err == nil || decision.Allowed {
		t.Errorf("Allow: got %+v, %v; want a denial and an error", decision, err)
	}
	if _, err := l.Accepted(t.Context(), "a", noon); err == nil {
		t.Error("Accepted: got no error")
	}
}

func TestNewRefusesBadArguments(t *testing.T) {
	client := connect(t, &redis.Options{Addr: miniredis.RunT(t).Addr()})
	if _, err := redislimit.New(nil, "name", 1, time.Second); err == nil {
		t.Error("no client: got no error")
	}
	if _, err := redislimit.New(client, "", 1, time.Second); err == nil {
		t.Error("no name: got no error")
	}
	if _, err := redislimit.New(client, "name", 1, time.Second, redislimit.WithSlack(-1)); err == nil {
		t.Error("negative slack: got no error")
	}
}
