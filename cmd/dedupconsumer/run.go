package main

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/runlog"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Consume a topic, and write each record to the accepted or the reject topic",
		Long: `Run joins the consumer group and judges the input's records. Start more instances
with the same settings to share the partitions. Missing topics are created.

Readers of the outputs must use isolation.level=read_committed, which is not the
Java client's default. SIGTERM commits and exits 0; without an instance ID, it
also leaves the group.`,
		Example: `  dedupconsumer run -c dedup.yaml

  dedupconsumer run --brokers localhost:9092 --input events --user value.userId \
      --dedup 10m --dedup-by value.id --limit 100/1m`,
		Args: noArgs,
	}
	load := addSettings(cmd, config.ForRun)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := load()
		if err != nil {
			return err
		}
		log := newLogger(cmd)
		verdicts := runlog.New(cfg, log)
		verdicts.Announce(buildVersion())
		// It outlasts the signal, to count the last commit.
		following, stop := context.WithCancel(context.WithoutCancel(cmd.Context()))
		var follower sync.WaitGroup
		defer follower.Wait()
		defer stop()
		return serve(cmd.Context(), cfg, log, func(c *consumer.Consumer, _ string) {
			follower.Go(func() { verdicts.Follow(following, c.Status) })
		}, verdicts.Observe)
	}
	return cmd
}
