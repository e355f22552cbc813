package windowtest_test

import (
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/window"
	"github.com/dedupconsumer/dedupconsumer/window/windowtest"
)

func TestLimiter(t *testing.T) {
	windowtest.Run(t, func(_ *testing.T, max int, length time.Duration) (windowtest.Limiter, error) {
		return window.NewLimiter(max, length)
	})
}

func TestShardedLimiter(t *testing.T) {
	factory := func(_ *testing.T, max int, length time.Duration) (windowtest.Limiter, error) {
		return window.NewShardedLimiter(max, length)
	}
	windowtest.Run(t, factory)
	windowtest.RunConcurrent(t, factory)
}
