// Package demo runs the real consumer on an embedded broker, with generated
// traffic, and tells what happens.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
)

const (
	group = "demo"
	input = "events"

	// The user is in the value and not the key, so the records are re-keyed, and
	// an event sent by hand is judged rightly in whichever partition it lands.
	configuration = `group: ` + group + `
kafka:
  brokers: [%s]
topics:
  input: ` + input + `
event:
  user: value.userId
grace: 10s
stages:
  - name: retries
    dedup: {by: [value.id], window: 5m}
  - name: flood
    rate_limit: {max: 20, window: 10s}
  - name: active
    count_unique: {window: 1m}
`

	refreshEvery = 100 * time.Millisecond
	// drainTimeout bounds the wait for the last events' verdicts.
	drainTimeout = 10 * time.Second
)

// Options say how the demo runs.
type Options struct {
	Duration time.Duration // zero: until the context ends
	HTTP     string        // as the setting; empty for the usual address, or a free port if that is taken
	Out      io.Writer
	Terminal bool // Out can redraw a line

	// Serve runs the consumer and its status page until ctx ends.
	Serve func(ctx context.Context, cfg *config.Config, started func(c *consumer.Consumer, url string), onCommit func(consumer.Commit)) error
}

// Run shows the demo, and ends with a summary.
func Run(ctx context.Context, options Options) error {
	b, err := startBroker()
	if err != nil {
		return fmt.Errorf("starting the embedded broker: %w", err)
	}
	defer b.Close()
	dir, err := os.MkdirTemp("", "dedupconsumer-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	d := &demo{Options: options, broker: b, path: filepath.Join(dir, "demo.yaml"), screen: newScreen(options.Out, options.Terminal)}
	if err := d.configure(); err != nil {
		return err
	}
	if d.traffic, err = newTraffic(b.address()); err != nil {
		return err
	}
	defer d.traffic.close()

	// The consumer outlasts ctx, so that the summary covers every event sent.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	tasks, serving := errgroup.WithContext(serving)
	tasks.Go(func() error {
		return d.Serve(serving, d.cfg, func(c *consumer.Consumer, url string) {
			d.consumer = c
			d.screen.welcome(d.cfg, d.path, url)
			tasks.Go(func() error {
				defer stopServing()
				return d.play(ctx, serving)
			})
		}, d.screen.offer)
	})
	if err := tasks.Wait(); err != nil {
		d.screen.print("")
		return err
	}
	d.screen.summarise(d.traffic.sent, d.consumer.Status())
	return d.screen.err
}

type demo struct {
	Options
	broker   *broker
	path     string // of the configuration, which other commands can be given
	cfg      *config.Config
	consumer *consumer.Consumer
	traffic  *traffic
	screen   *screen
}

func (d *demo) configure() (err error) {
	yaml := fmt.Appendf(nil, configuration, d.broker.address())
	var flags []config.Flag
	if d.HTTP != "" {
		flags = append(flags, config.Flag{Name: "--http", Key: "http", Values: []string{d.HTTP}})
	}
	if d.cfg, err = config.Parse(d.path, yaml, config.ForRun, flags...); err != nil {
		return err
	}
	if d.HTTP == "" && !isFree(d.cfg.HTTP) {
		d.cfg.HTTP = "127.0.0.1:0"
	}
	return os.WriteFile(d.path, yaml, 0o600)
}

func isFree(address string) bool {
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

// play sends traffic until ctx or the duration ends, then waits for its verdicts.
// Serving ends only if the consumer fails.
func (d *demo) play(ctx, serving context.Context) error {
	began := time.Now()
	for ctx.Err() == nil && (d.Duration == 0 || time.Since(began) < d.Duration) {
		if err := d.traffic.send(serving); err != nil {
			return fmt.Errorf("sending the demo's events: %w", err)
		}
		if !kafka.Sleep(serving, refreshEvery) {
			return nil
		}
		d.screen.update(d.consumer.Status(), time.Now())
		if err := errors.Join(d.screen.err, d.broker.tidy()); err != nil {
			return err
		}
	}
	draining, cancel := context.WithTimeout(serving, drainTimeout)
	defer cancel()
	for judged(d.consumer.Status()) < d.broker.received() && kafka.Sleep(draining, refreshEvery/10) {
	}
	return nil
}

func judged(status consumer.Status) int64 { return status.Tally.Total() }
