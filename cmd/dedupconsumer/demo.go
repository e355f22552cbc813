package main

import (
	"context"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/demo"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See it work on an embedded broker, with nothing else installed",
		Long: `Demo runs the real consumer on a Kafka broker inside this process, and feeds it
events with retries and a flooder among them. It shows live counts, explains the
first drop of each kind, and ends with a summary.

The broker listens on loopback, so you can send events of your own with any Kafka
client, and try check, explain and redrive on it. Nothing is kept afterwards.`,
		Example: `  dedupconsumer demo
  dedupconsumer demo --duration 5s`,
		Args: noArgs,
	}
	var options demo.Options
	cmd.Flags().DurationVar(&options.Duration, "duration", 0, "end after this `DURATION`, such as 5s (default: at Ctrl-C)")
	cmd.Flags().StringVar(&options.HTTP, "http", "", "the `ADDRESS` for metrics and status, or off (default 127.0.0.1:9464, or a free port)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if options.Duration < 0 {
			return config.Errorf("--duration: %v is negative", options.Duration)
		}
		options.Out, options.Terminal = cmd.OutOrStdout(), isTerminal(cmd.OutOrStdout())
		if level := cmd.Flag("log-level"); !level.Changed { // routine messages would bury the demo's own
			cobra.CheckErr(level.Value.Set("warn"))
		}
		options.Serve = func(ctx context.Context, cfg *config.Config, started func(*consumer.Consumer, string), onCommit func(consumer.Commit)) error {
			return serve(ctx, cfg, newLogger(cmd), started, onCommit)
		}
		signal.Ignore(syscall.SIGPIPE) // so that it still tidies up after a closed pipe
		return demo.Run(cmd.Context(), options)
	}
	return cmd
}
