package harness

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

// settle lets a contender finish what the last record set off, and refresh its gauges.
const settle = 1200 * time.Millisecond

func (b *bench) metricsAddr() string { return fmt.Sprint("127.0.0.1:", b.Port+10) }

// memory relates the product's memory to the IDs that it remembers.
func (t *turn) memory(ctx context.Context, got figures) error {
	if t.input.Name != workload.First && t.input.Name != workload.IDs {
		return nil
	}
	if err := sleep(ctx, settle); err != nil {
		return err
	}
	entries, err := t.gauge(ctx, "dedupconsumer_stage_entries")
	if err != nil {
		return err
	}
	bytes, err := t.gauge(ctx, "dedupconsumer_stage_bytes")
	got[results.HeldBytesPerID] = bytes / entries
	if t.input.Name == workload.IDs {
		got[results.PeakBytesPerID] = got[results.PeakBytes] / entries
	} else {
		perWindow := float64(t.input.want[workload.Accepted].Count) * float64(t.input.Rules.DedupWindow) / float64(workload.Span)
		got[results.WindowsHeld] = entries / perWindow
	}
	return err
}

// gauge returns one of the product's metrics for the dedup stage.
func (t *turn) gauge(ctx context.Context, name string) (float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+t.bench.metricsAddr()+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	request.Close = true // the next process listens on the same port
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	sum := 0.0
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		series, text, _ := strings.Cut(lines.Text(), "} ")
		if strings.HasPrefix(series, name+"{") && strings.Contains(series, `stage="`+dedupStage+`"`) {
			value, err := strconv.ParseFloat(text, 64)
			if err != nil {
				return 0, err
			}
			sum += value
		}
	}
	if sum == 0 {
		return 0, fmt.Errorf("%s is absent or 0", name)
	}
	return sum, nil
}

// idle measures a consumer that holds its state and has nothing to read.
func (t *turn) idle(ctx context.Context, got figures) error {
	slept := sleep(ctx, settle)
	from, fromErr := t.sample(ctx)
	held := sleep(ctx, t.bench.Hold)
	to, toErr := t.sample(ctx)
	got[results.IdlePercent] = 100 * float64(to.cpu-from.cpu) / float64(to.at.Sub(from.at))
	return errors.Join(slept, fromErr, held, toErr)
}

// restore replaces the process, and times the new one from its assignment until all its partitions are ready.
func (t *turn) restore(ctx context.Context, got figures) error {
	t.process.stop(15 * time.Second)
	if err := t.start(); err != nil {
		return err
	}
	ctx, cancel := t.process.watch(ctx)
	defer cancel()
	for len(t.process.logged("restored")) < t.input.Partitions {
		if err := sleep(ctx, sampleEvery); err != nil {
			return fmt.Errorf("waiting for the restore: %w", err)
		}
	}
	assigned := t.process.logged("assigned")
	if len(assigned) == 0 {
		return errors.New("the contender logged no assignment")
	}
	took := t.process.logged("restored")[t.input.Partitions-1].Sub(assigned[0]).Seconds()
	got[results.RestoreSeconds] = took
	if t.input.Name != workload.IDs {
		return nil
	}
	slept := sleep(ctx, settle)
	entries, err := t.gauge(ctx, "dedupconsumer_stage_entries")
	if want := t.input.want[workload.Accepted].Count; err == nil && int(entries) != want {
		err = fmt.Errorf("restored %.0f of %d IDs", entries, want)
	}
	got[results.RestoreRate] = entries / took
	return errors.Join(slept, err)
}
