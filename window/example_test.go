package window_test

import (
	"fmt"
	"log"
	"time"

	"github.com/dedupconsumer/dedupconsumer/window"
)

func second(n int) time.Time { return time.Unix(int64(n), 0) }

func ExampleLimiter() {
	limiter, err := window.NewLimiter(2, 10*time.Second)
	if err != nil {
		log.Fatal(err)
	}
	for _, at := range []int{1, 5, 8, 11} {
		decision, _ := limiter.Allow("A", second(at))
		fmt.Printf("A at %d: %+v\n", at, decision)
	}
	decision, _ := limiter.Allow("B", second(12))
	fmt.Printf("B at 12: %+v\n", decision)
	fmt.Println("removed at 22:", limiter.Cleanup(second(22)))
	// Output:
	// A at 1: {Allowed:true Remaining:1 RetryAfter:0s}
	// A at 5: {Allowed:true Remaining:0 RetryAfter:0s}
	// A at 8: {Allowed:false Remaining:0 RetryAfter:3s}
	// A at 11: {Allowed:true Remaining:0 RetryAfter:0s}
	// B at 12: {Allowed:true Remaining:1 RetryAfter:0s}
	// removed at 22: 2
}

// A server's goroutines share one clock, so the limiter can expire by itself.
func ExampleShardedLimiter() {
	limiter, err := window.NewShardedLimiter(100, time.Minute, window.WithSelfExpiry())
	if err != nil {
		log.Fatal(err)
	}
	free, _ := limiter.Allow("free-7", time.Now())
	paying, _ := limiter.AllowLimit("partner-3", 5000, time.Now())
	fmt.Println(free.Remaining, paying.Remaining)
	// Output: 99 4999
}

func ExampleCounter() {
	counter, err := window.NewCounter(4, time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	for range 4 {
		_, _ = counter.Allow("A", second(10))
	}
	// Half of the previous minute is in view, so its 4 requests count as 2.
	decision, _ := counter.Allow("A", second(90))
	fmt.Printf("%+v\n", decision)
	// Output: {Allowed:true Remaining:1 RetryAfter:0s}
}

func ExampleDedup() {
	dedup, err := window.NewDedup(10 * time.Second)
	if err != nil {
		log.Fatal(err)
	}
	for _, at := range []int{0, 6, 12, 30} {
		seen, _ := dedup.Seen("plain", second(at))
		refreshed, _ := dedup.Refresh("refreshed", second(at))
		fmt.Println(at, seen, refreshed)
	}
	// Output:
	// 0 false false
	// 6 true true
	// 12 false true
	// 30 false false
}

func ExampleUnique() {
	active, err := window.NewUnique(10 * time.Second)
	if err != nil {
		log.Fatal(err)
	}
	_ = active.Add("ann", second(0))
	_ = active.Add("bob", second(1))
	_ = active.Add("ann", second(8))
	fmt.Println(active.Count(second(9)), active.Count(second(11)), active.Count(second(18)))
	// Output: 2 1 0
}
