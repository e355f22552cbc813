// Bench measures dedupconsumer beside Kafka Streams, Flink and plain copy
// loops. docs/benchmarks.md gives the method and the results.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/copyloop"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/report"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
)

const usage = `usage, in the bench directory: go run . COMMAND [-help]
  run      start Kafka, measure, and print the tables
  report   write the tables and the chart into the docs
  copy     be a copy-only contender (run starts this itself)`

const defaultResults = "results.json"

func main() {
	commands := map[string]func(context.Context, *flag.FlagSet, []string) error{
		"run": runCommand, "report": reportCommand, "copy": copyCommand,
	}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := commands[os.Args[1]](ctx, flag.NewFlagSet(os.Args[1], flag.ExitOnError), os.Args[2:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func reportCommand(_ context.Context, flags *flag.FlagSet, args []string) error {
	path := flags.String("results", defaultResults, "the `file` of samples")
	page := flags.String("page", "../docs/benchmarks.md", "the `file` to update between its markers; the chart goes beside it")
	if err := flags.Parse(args); err != nil {
		return err
	}
	file, err := results.Load(*path)
	if err != nil {
		return err
	}
	if len(file.Series) == 0 {
		return fmt.Errorf("%s has no samples", *path)
	}
	return report.Update(*page, file)
}

func copyCommand(ctx context.Context, flags *flag.FlagSet, args []string) error {
	var job copyloop.Job
	client := flags.String("client", "", "franz-go or kafka-go")
	flags.StringVar(&job.Broker, "broker", "", "the broker's address")
	flags.StringVar(&job.Group, "group", "", "the consumer group")
	flags.StringVar(&job.From, "from", "", "the topic to read")
	flags.StringVar(&job.To, "to", "", "the topic to write")
	flags.StringVar(&job.Codec, "codec", "none", "none, lz4 or zstd")
	flags.DurationVar(&job.Commit, "commit", 0, "the time between commits")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case job.Broker == "" || job.Commit <= 0:
		return errors.New("-broker and -commit are required")
	case *client == "franz-go":
		return copyloop.Franz(ctx, job)
	case *client == "kafka-go":
		return copyloop.KafkaGo(ctx, job)
	default:
		return errors.New("-client is franz-go or kafka-go")
	}
}
