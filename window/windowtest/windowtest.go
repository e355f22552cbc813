// Package windowtest is the conformance suite for exact sliding-window limiters.
// The plain, sharded and Redis limiters all pass it, and so should any other
// that is meant to stand in for them.
package windowtest

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/window"
)

// Limiter is what the suite needs. *window.Limiter documents the methods.
type Limiter interface {
	Allow(id string, at time.Time) (window.Decision, error)
	AllowLimit(id string, max int, at time.Time) (window.Decision, error)
	Accepted(id string, at time.Time) ([]time.Time, error)
}

// Factory returns a limiter that shares nothing with earlier ones.
type Factory func(t *testing.T, max int, length time.Duration) (Limiter, error)

func (f Factory) must(t *testing.T, max int, length time.Duration) Limiter {
	t.Helper()
	l, err := f(t, max, length)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// origin has more digits than a float64 holds, and is just short of a whole second.
var origin = time.Unix(1_700_000_000, 999_999_997)

func yes(remaining int) window.Decision      { return window.Decision{Allowed: true, Remaining: remaining} }
func no(retry time.Duration) window.Decision { return window.Decision{RetryAfter: retry} }

type call struct {
	id   string
	at   time.Duration // after origin
	want window.Decision
}

const s = time.Second

var scenarios = []struct {
	name   string
	max    int
	length time.Duration
	calls  []call
}{
	{"a denied request uses no capacity", 2, 10 * s, []call{
		{"a", 1 * s, yes(1)}, {"a", 5 * s, yes(0)}, {"a", 8 * s, no(3 * s)}, {"a", 11 * s, yes(0)}, {"b", 12 * s, yes(1)},
	}},
	{"a request has expired at exactly one window", 1, 10 * s, []call{
		{"a", 0, yes(0)}, {"a", 10*s - 1, no(1)}, {"a", 10 * s, yes(0)},
	}},
	{"nanoseconds count", 1, 2, []call{
		{"a", 0, yes(0)}, {"a", 1, no(1)}, {"a", 2, yes(0)}, {"a", 3, no(1)}, {"a", 4, yes(0)},
	}},
	{"requests at one instant each count", 3, s, []call{
		{"a", 0, yes(2)}, {"a", 0, yes(1)}, {"a", 0, yes(0)}, {"a", 0, no(s)},
	}},
	{"one client's time does not expire another's", 1, 10 * s, []call{
		{"a", 0, yes(0)}, {"b", time.Hour, yes(0)}, {"a", s, no(9 * s)},
	}},
	{"an earlier request cannot overfill a later window", 2, 10 * s, []call{
		{"a", 20 * s, yes(1)}, {"a", 21 * s, yes(0)}, {"a", 12 * s, no(18 * s)}, {"a", 11 * s, yes(0)},
	}},
	{"times before 1970", 1, 10 * s, []call{
		{"a", -1_700_000_005 * s, yes(0)}, {"a", -1_699_999_996 * s, no(s)}, {"a", -1_699_999_995 * s, yes(0)},
	}},
	{"a limit of zero blocks for ever", 0, s, []call{{"a", 0, no(window.Never)}}},
	{"IDs are compared whole", 1, s, []call{
		{"a", 0, yes(0)}, {"A", 0, yes(0)}, {"a ", 0, yes(0)}, {"a\x00", 0, yes(0)}, {"{a}", 0, yes(0)}, {"\xff", 0, yes(0)},
		{strings.Repeat("a", 5000), 0, yes(0)}, {strings.Repeat("a", 5001), 0, yes(0)}, {"\xff", 0, no(s)},
	}},
}

// Run tests the limiters that the factory makes, from one goroutine.
func Run(t *testing.T, factory Factory) {
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			l := factory.must(t, scenario.max, scenario.length)
			for i, c := range scenario.calls {
				if got, err := l.Allow(c.id, origin.Add(c.at)); err != nil || got != c.want {
					t.Fatalf("call %d, at %v: got %+v, %v; want %+v", i, c.at, got, err, c.want)
				}
			}
		})
	}
	t.Run("accepted times", func(t *testing.T) { testAccepted(t, factory) })
	t.Run("bad input", func(t *testing.T) { testBadInput(t, factory) })
	t.Run("agrees with a naive model", func(t *testing.T) { testModel(t, factory) })
}

func testAccepted(t *testing.T, factory Factory) {
	l := factory.must(t, 5, 10*s)
	for _, at := range []time.Duration{4 * s, 0, 4 * s, 9 * s} {
		if _, err := l.Allow("a", origin.Add(at)); err != nil {
			t.Fatal(err)
		}
	}
	check := func(id string, at time.Duration, want ...time.Duration) {
		t.Helper()
		got, err := l.Accepted(id, origin.Add(at))
		same := func(got time.Time, want time.Duration) bool { return got.Equal(origin.Add(want)) }
		if err != nil || !slices.EqualFunc(got, want, same) {
			t.Errorf("%q at %v: got %v, %v; want %v after %v", id, at, got, err, want, origin)
		}
	}
	check("stranger", 0)
	check("a", 4*s, 0, 4*s, 4*s)
	check("a", 10*s, 4*s, 4*s, 9*s)
	check("a", 9*s, 4*s, 4*s, 9*s) // the call before expired the first
	check("a", 19*s)
}

func testBadInput(t *testing.T, factory Factory) {
	check := func(what string, got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	_, err := factory(t, 1, 0)
	check("an empty window", err, window.ErrWindow)
	_, err = factory(t, 1, -s)
	check("a negative window", err, window.ErrWindow)
	_, err = factory(t, -1, s)
	check("a negative limit", err, window.ErrLimit)

	l := factory.must(t, 1, s)
	_, err = l.Allow("", origin)
	check("Allow without an ID", err, window.ErrEmptyID)
	_, err = l.Accepted("", origin)
	check("Accepted without an ID", err, window.ErrEmptyID)
	_, err = l.AllowLimit("a", -1, origin)
	check("a client's negative limit", err, window.ErrLimit)
	_, err = l.Allow("a", time.Time{})
	check("the zero time", err, window.ErrTime)
}

// RunConcurrent checks that 64 goroutines on one key get exactly the limit through.
func RunConcurrent(t *testing.T, factory Factory) {
	const goroutines, calls, limit = 64, 4, 100
	l := factory.must(t, limit, time.Minute)
	var allowed atomic.Int64
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			for range calls {
				decision, err := l.Allow("hot", origin.Add(time.Duration(g%8)))
				if err != nil {
					t.Error(err)
				} else if decision.Allowed {
					allowed.Add(1)
				}
			}
		})
	}
	wg.Wait()
	if got := allowed.Load(); got != limit {
		t.Errorf("%d of %d requests got through, want %d", got, goroutines*calls, limit)
	}
}
