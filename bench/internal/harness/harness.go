// Package harness starts Apache Kafka, runs each contender on it as a process
// of its own, checks the verdicts and takes the measurements. It needs Linux.
package harness

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

// The measures. Restore and Idle follow on from a throughput run, so they imply one.
const (
	Throughput = "throughput"
	Restore    = "restore"
	Idle       = "idle"
	Latency    = "latency"
	Filter     = "filter"
)

// Options says what to run.
type Options struct {
	Workloads  []workload.Workload
	Contenders []string
	Measures   []string
	Records    int
	Rounds     int

	Rate        int           // records a second while latency is measured
	Hold        time.Duration // how long latency and idleness are measured
	FilterBytes int64
	Limit       time.Duration // for any one contender's turn

	Root    string   // the repository
	Binary  string   // dedupconsumer; built from Root if empty
	Java    string   // runs the peers
	Heap    string   // for the peers
	Tuning  []string // name=value for the peers, or a JVM option
	Port    int
	Results string
	Extend  bool
}

// figures is what one turn measured.
type figures map[results.Metric]float64

type bench struct {
	Options
	dir      string // scratch space
	broker   *broker
	results  *results.File
	names    int
	failures []error
}

// Run measures what the options name, and saves each figure as soon as it has
// it. A turn that fails records nothing, and the others go on.
func Run(ctx context.Context, o Options) (err error) {
	b := &bench{Options: o}
	if b.results, err = results.Load(o.Results); err != nil {
		return fmt.Errorf("reading %s: %w", o.Results, err)
	}
	b.results.Extend = o.Extend
	if b.results.Machine, err = describeMachine(); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(append(b.failures, err, os.RemoveAll(b.dir))...) }()
	if err := b.build(ctx); err != nil {
		return err
	}
	if b.wants(Throughput, Restore, Idle, Latency) {
		if err := b.runOnKafka(ctx); err != nil {
			return err
		}
	}
	if b.wants(Filter) {
		return b.filter(ctx)
	}
	return nil
}

func (b *bench) wants(measures ...string) bool {
	return slices.ContainsFunc(measures, func(m string) bool { return slices.Contains(b.Measures, m) })
}

func (b *bench) runOnKafka(ctx context.Context) (err error) {
	b.broker = &broker{script: filepath.Join(b.Root, ".ci", "kafka"), dir: filepath.Join(b.dir, "kafka")}
	defer func() { err = errors.Join(err, b.broker.stop(ctx)) }()
	if err := b.broker.start(ctx, b.Port); err != nil {
		return err
	}
	for _, w := range b.Workloads {
		if b.wants(Throughput, Restore, Idle) {
			if err := b.drainAll(ctx, w); err != nil {
				return fmt.Errorf("%s: %w", w.Name, err)
			}
		}
		if b.wants(Latency) {
			b.rounds(ctx, w, b.Rate*int(b.Hold/time.Second), b.entrants(w), func(ctx context.Context, name string, _ int) (figures, error) {
				return b.latency(ctx, name, w)
			})
		}
	}
	return ctx.Err()
}

// warmBroker gives a contender an untimed turn. A broker's first passes over an
// input cost it up to three times as much, while its JIT compiler is at work.
func (b *bench) warmBroker(ctx context.Context, name string, in *input) error {
	t, err := b.begin(ctx, name, in, batched)
	if err != nil {
		return err
	}
	defer t.end(ctx)
	ctx, cancel := t.process.watch(ctx)
	defer cancel()
	_, err = t.await(ctx, in.want.Total().Count, &stateMeter{turn: t})
	return t.process.explain(err)
}

func (b *bench) drainAll(ctx context.Context, w workload.Workload) error {
	loading, cancel := context.WithTimeout(ctx, b.Limit)
	defer cancel()
	in, err := b.load(loading, w, b.Records)
	if err != nil {
		return err
	}
	defer b.broker.deleteTopics(ctx, in.topic)
	// The peers' turns are long enough to warm it before their timing begins.
	for _, name := range []string{results.FranzCopy, results.Ours} {
		if err := b.warmBroker(loading, name, in); err != nil {
			return fmt.Errorf("warming the broker: %w", err)
		}
	}
	b.rounds(ctx, w, b.Records, b.entrants(w), func(ctx context.Context, name string, round int) (figures, error) {
		return b.drain(ctx, name, in, round == 1)
	})
	return nil
}

// entrants leaves out the peers where they are not written for the workload.
func (b *bench) entrants(w workload.Workload) []string {
	return slices.DeleteFunc(slices.Clone(b.Contenders), func(name string) bool {
		return w.OursOnly && contenders[name].kind != product
	})
}

// rounds gives each contender one turn in each round, so that a slow spell of the machine falls on all.
func (b *bench) rounds(ctx context.Context, w workload.Workload, records int, names []string,
	measure func(ctx context.Context, name string, round int) (figures, error),
) {
	for round := 1; round <= b.Rounds; round++ {
		for _, name := range names {
			if ctx.Err() != nil {
				return
			}
			began := time.Now()
			limited, cancel := context.WithTimeout(ctx, b.Limit)
			got, err := measure(limited, name, round)
			cancel()
			log := slog.With("workload", w.Name, "contender", name, "round", round, "took", time.Since(began).Round(time.Second))
			if err == nil {
				for _, metric := range slices.Sorted(maps.Keys(got)) {
					b.results.Add(results.Key{Workload: w.Name, Contender: name, Metric: metric}, records, got[metric])
					log = log.With(string(metric), fmt.Sprintf("%.4g", got[metric]))
				}
				err = b.results.Save(b.Results)
			}
			if err != nil {
				log.Error("failed", "cause", err)
				b.failures = append(b.failures, fmt.Errorf("%s on %s: %w", name, w.Name, err))
				continue
			}
			log.Info("measured")
		}
	}
}

// newName returns a name that no other starts with.
func (b *bench) newName() string {
	b.names++
	return fmt.Sprintf("b%05d", b.names)
}
