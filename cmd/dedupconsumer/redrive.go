package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/redrive"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

var rejectReasons = []string{pipeline.Duplicate.String(), pipeline.RateLimited.String(), pipeline.Invalid.String(), pipeline.Unwritable.String()}

func newRedriveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive",
		Short: "Copy chosen rejects to the accepted topic, each once",
		Long: `Redrive undoes a bad rule. It copies rejects to the accepted topic unjudged and
without their dedup.* headers, into the partitions where they would have gone.
Give it the settings that run is given; the group may keep running.

A reject is chosen if it matches every kind of flag given, and any one value of
a flag that is repeated. Times are the events' own.

A ledger is written in the same transactions, so no reject is copied twice,
however often redrive is run or killed. The copies come after newer records, and
the windows do not remember them.

` + timeHelp,
		Example: `  # See what the reject topic holds
  dedupconsumer redrive -c dedup.yaml --dry-run

  # Give back what a limit that was too tight dropped in the last two hours
  dedupconsumer redrive -c dedup.yaml --stage flood --since 2h

  # Or just one user's events
  dedupconsumer redrive -c dedup.yaml --reason rate_limited --user-id partner-7`,
		Args: noArgs,
	}
	var options redrive.Options
	var since, until moment
	flags := cmd.Flags()
	flags.StringArrayVar(&options.Reasons, "reason", nil, "choose by `REASON`: "+strings.Join(rejectReasons, ", "))
	flags.StringArrayVar(&options.Stages, "stage", nil, "choose what the stage with this `NAME` dropped")
	flags.StringArrayVar(&options.Users, "user-id", nil, "choose the rejects of the user with this `ID`")
	flags.Var(&since, "since", "choose events dated at or after this time")
	flags.Var(&until, "until", "choose events dated before this time")
	all := flags.Bool("all", false, "choose every reject, duplicates included")
	flags.BoolVar(&options.DryRun, "dry-run", false, "say what would be copied, and change nothing")
	completeWith(cmd, "reason", rejectReasons...)
	load := addSettings(cmd, config.ForRun)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options.Since, options.Until = since.Time, until.Time
		cfg, err := load()
		if wrong, ok := errors.AsType[*config.Error](err); ok && wrong.Where == "--user" {
			return fmt.Errorf("%w; --user says where the user is in a record, and --user-id chooses one", err)
		} else if err != nil {
			return err
		}
		if err := checkChoice(options, *all); err != nil {
			return err
		}
		return redrive.Run(cmd.Context(), cfg, options, cmd.OutOrStdout(), newLogger(cmd))
	}
	return cmd
}

// checkChoice is strict, since a copy cannot be taken back.
func checkChoice(options redrive.Options, all bool) error {
	for _, reason := range options.Reasons {
		if !slices.Contains(rejectReasons, reason) {
			return config.Errorf("--reason: %q is not one of %s; repeat the flag for several", reason, strings.Join(rejectReasons, ", "))
		}
	}
	switch {
	case slices.Contains(options.Stages, "") || slices.Contains(options.Users, ""):
		return config.Errorf("--stage and --user-id must not be empty")
	case !options.Until.IsZero() && !options.Since.Before(options.Until):
		return config.Errorf("--since must be before --until")
	case all && !options.IsZero():
		return config.Errorf("--all cannot be combined with a choice")
	case !all && options.IsZero() && !options.DryRun:
		return config.Errorf("choose rejects with --reason, --stage, --user-id, --since or --until, or say --all; --dry-run shows what there is")
	}
	return nil
}
