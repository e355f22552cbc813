package main

import (
	"github.com/spf13/cobra"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/explain"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain USER",
		Short: "Show where a user stands in each limit, and why their records were dropped",
		Long: `Explain answers "why was this user's event dropped?". It shows how much of each
limit the user has used and when the next record would pass, and then their recent
rejects, each with its reason, stage, detail and place in the input.

It reads the state and reject topics and changes nothing, so it works from any
machine, whether the group is running or not. Give it the settings that run is
given. USER is the text that event.user picks; put -- before one that begins with -.

` + timeHelp,
		Example: `  dedupconsumer explain -c dedup.yaml user-42

  # Look further back, and list more
  dedupconsumer explain -c dedup.yaml user-42 --scan 20000000 --last 100`,
		Args:              oneUser,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var options explain.Options
	var at moment
	cmd.Flags().Int64Var(&options.Scan, "scan", 1_000_000, "read the last `N` records of the reject topic, over all its partitions")
	cmd.Flags().IntVar(&options.Last, "last", 20, "list the user's latest `N` rejects")
	cmd.Flags().Var(&at, "at", "show the standing at this time, as far as it is still remembered (default now)")
	load := addSettings(cmd, config.ForRun)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.User, options.At = args[0], at.Time
		switch {
		case options.User == "":
			return config.Errorf("USER must not be empty")
		case options.Scan < 1 || options.Last < 1:
			return config.Errorf("--scan and --last must be at least 1")
		}
		cfg, err := load()
		if err != nil {
			return err
		}
		return explain.Run(cmd.Context(), cfg, options, cmd.OutOrStdout(), newLogger(cmd))
	}
	return cmd
}
