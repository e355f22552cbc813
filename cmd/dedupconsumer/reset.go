package main

import (
	"github.com/spf13/cobra"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/reset"
)

func newResetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset --to earliest|latest|TIME",
		Short: "Move a stopped group's offsets and clear its state, together",
		Long: `Reset makes the group start afresh from a place in its input. In one transaction
it moves the offsets and empties every window. Moving offsets back with another
tool would not do: each record would be dropped as its own duplicate.

Stop every instance first, and give the settings that run is given. It works
when the state is damaged or missing, and when the input was re-created.

Records that are read again are written to the outputs again, so their readers
see them twice. Records that are skipped reach neither output.

With a time, each partition starts at its first record whose Kafka timestamp is
at or after it.
` + timeHelp,
		Example: `  # See what would be replayed, then do it
  dedupconsumer reset -c dedup.yaml --to 2h --dry-run
  dedupconsumer reset -c dedup.yaml --to 2h

  # Give up the backlog
  dedupconsumer reset -c dedup.yaml --to latest`,
		Args: noArgs,
	}
	to := cmd.Flags().String("to", "", "the `PLACE` to start from: earliest, latest or a TIME")
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would happen, and change nothing")
	completeWith(cmd, "to", "earliest", "latest")
	load := addSettings(cmd, config.ForRun)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options := reset.Options{DryRun: *dryRun}
		switch *to {
		case "":
			return config.Errorf("say where the group is to start, with --to earliest, --to latest or --to TIME")
		case "earliest":
			options.To = kafka.Start
		case "latest":
			options.To = kafka.End
		default:
			var at moment
			if err := at.Set(*to); err != nil {
				return config.Errorf("--to: %q is not earliest, latest or a time: %v", *to, err)
			}
			options.To = max(at.UnixMilli(), 0)
		}
		cfg, err := load()
		if err != nil {
			return err
		}
		return reset.Run(cmd.Context(), cfg, options, cmd.OutOrStdout(), newLogger(cmd))
	}
	return cmd
}
