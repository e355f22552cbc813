//go:build integration

package faults

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

var (
	seedFlag     = flag.Uint64("seed", 1, "fixes the records and the order of the faults")
	faultsFlag   = flag.Int("faults", 16, "the least number of faults in each mode")
	recordsFlag  = flag.Int("records", 150_000, "the least number of records in each mode")
	rateFlag     = flag.Int("rate", 5000, "records a second in each mode")
	rekeyFlag    = flag.String("rekey", "both", "re-keying: off, on or both, which run side by side")
	protocolFlag = flag.String("protocol", "both", "transactions: kip890, legacy or both, which mixes them in one group")
	onlyFlag     = flag.String("only", "", "a regular expression that limits the faults by name")
	clusterFlag  = flag.String("cluster", "", "keep the cluster running in this directory, or use the one that runs there")
)

// What all tests share.
var (
	interrupted context.Context
	brokers     *cluster
	workDir     string // binaries and logs; kept after a failure
	product     string // the binary
)

const repository = "../.."

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	var stop context.CancelFunc
	interrupted, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if workDir, err = os.MkdirTemp("", "dedupconsumer-faults-"); err != nil {
		return err
	}
	product = filepath.Join(workDir, "dedupconsumer")
	if err := testbroker.Build(product); err != nil {
		return err
	}
	if brokers, err = startCluster(*clusterFlag); err != nil {
		return err
	}
	status := m.Run()
	brokers.close() // before its directory is removed
	if status != 0 {
		return fmt.Errorf("the instances' logs are in %s", workDir)
	}
	return os.RemoveAll(workDir)
}

// testContext ends ahead of go test's timeout, which would leave processes running.
func testContext(t *testing.T) context.Context {
	deadline, ok := t.Deadline()
	if !ok {
		return interrupted
	}
	ctx, cancel := context.WithDeadlineCause(interrupted, deadline.Add(-30*time.Second), fmt.Errorf("out of time: raise -timeout"))
	t.Cleanup(cancel)
	return ctx
}

// sleep returns false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// eventually reports whether done came true within limit.
func eventually(ctx context.Context, limit, every time.Duration, done func() bool) bool {
	for end := time.Now().Add(limit); !done(); {
		if time.Now().After(end) || !sleep(ctx, every) {
			return false
		}
	}
	return true
}
