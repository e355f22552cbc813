package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
)

// A run is timed between these shares of its output. The first leaves out the
// start and the JIT compiler's warm-up. The second leaves out the wait for the
// last commit.
const (
	timedFrom = 0.30
	timedTo   = 0.95
)

const (
	sampleEvery = 20 * time.Millisecond
	sizesEvery  = 500 * time.Millisecond
)

type sample struct {
	at             time.Time
	written        int
	cpu, brokerCPU time.Duration
}

// drain has a contender work through a backlog, and then takes the measures that need its state.
func (b *bench) drain(ctx context.Context, name string, in *input, verifyWhole bool) (_ figures, err error) {
	if err := b.broker.cache(in.topic); err != nil {
		return nil, err
	}
	t, err := b.begin(ctx, name, in, batched)
	if err != nil {
		return nil, err
	}
	defer t.end(ctx)
	defer func() { err = t.process.explain(err) }()
	got := figures{}
	if err := t.throughput(ctx, got, verifyWhole); err != nil {
		return nil, err
	}
	if name == results.Ours {
		if err := t.memory(ctx, got); err != nil {
			return nil, err
		}
		if b.wants(Idle) {
			if err := t.idle(ctx, got); err != nil {
				return nil, err
			}
		}
	}
	if t.restores && !in.Unkeyed && b.wants(Restore) {
		err = t.restore(ctx, got)
	}
	return got, err
}

func (t *turn) throughput(ctx context.Context, got figures, verifyWhole bool) error {
	ctx, cancel := t.process.watch(ctx)
	defer cancel()
	records := float64(t.input.want.Total().Count)
	state := stateMeter{turn: t}
	var marks [3]sample
	shares := [...]float64{timedFrom, timedTo, 1}
	if t.input.Unkeyed {
		// The first hop can run far ahead of the outputs, so only the whole run counts all its work.
		shares = [...]float64{0, 1, 1}
	}
	for i, share := range shares {
		var err error
		if marks[i], err = t.await(ctx, int(share*records), &state); err != nil {
			return err
		}
	}
	if err := t.verify(ctx, verifyWhole); err != nil {
		return err
	}
	from, to := marks[0], marks[1]
	timed := float64(to.written - from.written)
	if timed < records/4 {
		return errors.New("the run was too short to time: ask for more records")
	}
	got[results.RecordsPerCPUSecond] = timed / (to.cpu - from.cpu).Seconds()
	if t.kind != peer {
		// A Go program has no warm-up to leave out, and reads so far ahead that part of a run would flatter it.
		got[results.RecordsPerCPUSecond] = records / marks[2].cpu.Seconds()
	}
	got[results.RecordsPerSecond] = timed / to.at.Sub(from.at).Seconds()
	got[results.BrokerNanos] = float64(to.brokerCPU-from.brokerCPU) / timed
	if err := state.read(ctx); err != nil {
		return err
	}
	if state.written > 0 {
		got[results.StateBytes] = float64(state.written) / records
	}
	var err error
	got[results.PeakBytes], err = t.process.peakBytes()
	return err
}

// await returns the first sample at which the outputs have this many offsets. It
// counts uncommitted ones too, so that a long commit interval blurs nothing.
func (t *turn) await(ctx context.Context, written int, state *stateMeter) (sample, error) {
	for {
		s, err := t.sample(ctx)
		if err == nil && s.written >= written {
			compiling, err := compilerTime(t.process.cmd.Process.Pid)
			s.cpu -= compiling
			return s, err
		}
		if time.Since(state.readAt) > sizesEvery {
			err = errors.Join(err, state.read(ctx))
		}
		if err = errors.Join(err, sleep(ctx, sampleEvery)); err != nil {
			return s, fmt.Errorf("waiting for output %d: %w", written, err)
		}
	}
}

func (t *turn) sample(ctx context.Context) (sample, error) {
	written, err := t.bench.broker.written(ctx, t.accepted, t.rejected)
	cpu, cpuErr := cpuTime(t.process.cmd.Process.Pid)
	brokerCPU, brokerErr := cpuTime(t.bench.broker.pid)
	return sample{time.Now(), written, cpu, brokerCPU}, errors.Join(err, cpuErr, brokerErr)
}

// stateMeter adds up the growth of a turn's state topics, since trimming hides it from their final size.
type stateMeter struct {
	turn    *turn
	readAt  time.Time
	sizes   map[partition]int64
	written int64
}

func (m *stateMeter) read(ctx context.Context) error {
	sizes, err := m.turn.bench.broker.sizes(ctx, func(topic string) bool {
		return strings.HasPrefix(topic, m.turn.group) && (strings.HasSuffix(topic, ".state") || strings.HasSuffix(topic, "-changelog"))
	})
	for p, size := range sizes {
		m.written += max(0, size-m.sizes[p])
	}
	m.readAt, m.sizes = time.Now(), sizes
	return err
}
