package main

import (
	"github.com/spf13/cobra"

	"github.com/dedupconsumer/dedupconsumer/internal/check"
	"github.com/dedupconsumer/dedupconsumer/internal/config"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test the settings against the cluster, changing nothing",
		Long: `Check takes the settings that run would, and tests the connection, the topics and
the permissions. It then tries the selectors, the partitioning and the rules on
the input's latest records. It lists the topics and ACLs that run needs.

It creates nothing, and neither joins the group nor disturbs a running one.

It exits 1 if a line is marked FAIL, as when a selector finds nothing, and 2 if
the configuration is wrong. Warnings leave the status 0.`,
		Example: `  dedupconsumer check -c dedup.yaml

  dedupconsumer check --brokers localhost:9092 --input events --user value.userId \
      --dedup 10m --dedup-by value.id --limit 100/1m`,
		Args: noArgs,
	}
	load := addSettings(cmd, config.ForRun)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := load()
		if err != nil {
			return err
		}
		return check.Run(cmd.Context(), cfg, cmd.OutOrStdout(), newLogger(cmd))
	}
	return cmd
}
