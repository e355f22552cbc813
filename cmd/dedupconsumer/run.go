package main

import (
	"github.com/spf13/cobra"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Consume a topic, and write each record to the accepted or the reject topic",
		Long: `Run joins the consumer group and judges the input's records. Start more instances
with the same settings to share the partitions. Missing topics are created.

Readers of the outputs must use isolation.level=read_committed, which is not the
Java client's default. SIGTERM commits, leaves the group and exits 0.`,
		Example: `  dedupconsumer run -c dedup.yaml

  dedupconsumer run --brokers localhost:9092 --input events --user value.userId \
      --dedup 10m --dedup-by value.id --limit 100/1m`,
		Args: cobra.NoArgs,
	}
	load := addSettings(cmd, config.ForRun)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := load()
		if err != nil {
			return err
		}
		return serve(cmd.Context(), cfg, newLogger(cmd), nil, nil)
	}
	return cmd
}
