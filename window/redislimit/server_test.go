//go:build integration

package redislimit_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/dedupconsumer/dedupconsumer/window/redislimit"
)

const loopback = "127.0.0.1"

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// startRedis runs a redis-server that ends with the test.
func startRedis(t *testing.T, args ...string) (client *redis.Client, port string) {
	t.Helper()
	port = freePort(t)
	server := exec.CommandContext(t.Context(), "redis-server",
		append([]string{"--bind", loopback, "--port", port, "--save", "", "--dir", t.TempDir()}, args...)...)
	if err := server.Start(); err != nil {
		t.Fatalf("the integration tests need redis-server: %v", err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	client = connect(t, &redis.Options{Addr: loopback + ":" + port})
	eventually(t, "redis-server", func() bool { return client.Ping(t.Context()).Err() == nil })
	return client, port
}

func TestRedisServer(t *testing.T) {
	client, _ := startRedis(t)
	t.Run("conformance", func(t *testing.T) { conform(t, client) })
	t.Run("a lost reply counts once", func(t *testing.T) { testLostReply(t, client.Options().Addr) })
	t.Run("keys expire", func(t *testing.T) {
		l := newLimiter(t, client, 1, 50*time.Millisecond, redislimit.WithSlack(0))
		want(t, true, 0)(l.Allow(t.Context(), "brief", noon))
		eventually(t, "the key to expire", func() bool {
			n, err := client.Exists(t.Context(), "test:50ms:brief").Result()
			return err == nil && n == 0
		})
	})
	t.Run("the script is sent again after a flush", func(t *testing.T) {
		if err := client.ScriptFlush(t.Context()).Err(); err != nil {
			t.Fatal(err)
		}
		want(t, true, 0)(newLimiter(t, client, 1, time.Minute).Allow(t.Context(), "flushed", noon))
	})
}

func TestRedisCluster(t *testing.T) {
	const size, slots = 3, 16384
	var nodes []*redis.Client
	var meet []any
	for i := range size {
		bus := freePort(t)
		node, port := startRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		err := node.ClusterAddSlotsRange(t.Context(), i*slots/size, (i+1)*slots/size-1).Err()
		if err == nil && i > 0 {
			err = node.Do(t.Context(), meet...).Err()
		}
		if err != nil {
			t.Fatal(err)
		}
		nodes, meet = append(nodes, node), []any{"cluster", "meet", loopback, port, bus}
	}
	for _, node := range nodes {
		eventually(t, "the cluster", func() bool { return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	}
	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{nodes[0].Options().Addr}})
	t.Cleanup(func() { _ = cluster.Close() })

	conform(t, cluster)
	for i, node := range nodes {
		if node.DBSize(t.Context()).Val() == 0 {
			t.Errorf("node %d holds no key", i)
		}
	}
}

// TestProcessesShareOneLimit runs itself again in child processes, which find
// the server's address in the environment.
func TestProcessesShareOneLimit(t *testing.T) {
	const variable, processes, calls, limit = "REDISLIMIT_TEST_SERVER", 4, 1000, 900
	if address := os.Getenv(variable); address != "" {
		client := connect(t, &redis.Options{Addr: address})
		l, allowed := newLimiter(t, client, limit, time.Hour), 0
		client.Incr(t.Context(), "ready")
		eventually(t, "the other processes", func() bool { return client.Get(t.Context(), "ready").Val() == strconv.Itoa(processes) })
		for range calls {
			decision, err := l.Allow(t.Context(), "hot", time.Now())
			if err != nil {
				t.Fatal(err)
			}
			if decision.Allowed {
				allowed++
			}
		}
		fmt.Println(allowed)
		return
	}

	client, _ := startRedis(t)
	var total atomic.Int64
	var wg sync.WaitGroup
	for range processes {
		wg.Go(func() {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), variable+"="+client.Options().Addr)
			out, err := child.Output()
			var allowed int64
			if _, scanErr := fmt.Sscan(string(out), &allowed); err != nil || scanErr != nil {
				t.Errorf("child: %v\n%s", err, out)
			}
			total.Add(allowed)
		})
	}
	wg.Wait()
	if got := total.Load(); got != limit {
		t.Errorf("%d of %d requests got through, want %d", got, processes*calls, limit)
	}
}
