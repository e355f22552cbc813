package redislimit_test

import (
	"context"
	"fmt"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/dedupconsumer/dedupconsumer/window/redislimit"
)

func Example() {
	server, err := miniredis.Run() // stands in for your Redis
	if err != nil {
		panic(err)
	}
	defer server.Close()

	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	limiter, err := redislimit.New(client, "logins", 2, 10*time.Second)
	if err != nil {
		panic(err)
	}
	for _, second := range []int64{1, 5, 8, 11} {
		decision, err := limiter.Allow(context.Background(), "alice", time.Unix(second, 0))
		if err != nil {
			panic(err)
		}
		fmt.Printf("%+v\n", decision)
	}
	// Output:
	// {Allowed:true Remaining:1 RetryAfter:0s}
	// {Allowed:true Remaining:0 RetryAfter:0s}
	// {Allowed:false Remaining:0 RetryAfter:3s}
	// {Allowed:true Remaining:0 RetryAfter:0s}
}
