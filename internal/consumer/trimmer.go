package consumer

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
)

const (
	trimEvery = 2 * time.Second
	// trimSpacing spares the brokers, which sync a file for each request.
	trimSpacing = 50 * time.Millisecond
	trimTimeout = 5 * time.Second
)

// trimmer deletes what committed transactions no longer need from the internal
// topics. Nothing waits for it, and nothing but disk space depends on it.
type trimmer struct {
	client *kafka.Client
	log    *slog.Logger

	mu     sync.Mutex
	floors map[kafka.Partition]int64
}

func newTrimmer(client *kafka.Client, log *slog.Logger) *trimmer {
	return &trimmer{client: client, log: log, floors: map[kafka.Partition]int64{}}
}

// allow gives up a partition's records before floor.
func (t *trimmer) allow(p kafka.Partition, floor int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.floors[p] = floor
}

func (t *trimmer) run(ctx context.Context) {
	trimmed := map[kafka.Partition]int64{}
	warned := map[string]bool{}
	for kafka.Sleep(ctx, trimEvery) {
		t.mu.Lock()
		floors := maps.Clone(t.floors)
		t.mu.Unlock()
		for p, floor := range floors {
			if floor == trimmed[p] || !kafka.Sleep(ctx, trimSpacing) {
				continue
			}
			attempt, cancel := context.WithTimeout(ctx, trimTimeout)
			err := t.client.Trim(attempt, p, floor)
			timedOut := attempt.Err() != nil
			cancel()
			if timedOut {
				continue
			}
			// After a refusal, the next floor is the next try.
			trimmed[p] = floor
			if err != nil && !errors.Is(err, kafka.ErrOutOfRange) && !warned[p.Topic] {
				warned[p.Topic] = true
				t.log.Warn("an internal topic cannot be trimmed, so it keeps growing; verdicts are not affected", "topic", p.Topic, "error", err)
			}
		}
	}
}
