package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/filter"
	"github.com/dedupconsumer/dedupconsumer/sink"
)

type filterFlags struct {
	envelope, verdicts, report bool
	rejected                   string
}

func newFilterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "filter [FILE...]",
		Short: "Apply the rules to JSON Lines, without Kafka",
		Long: `Apply the rules to JSON Lines from files (plain or gzip) or standard input.

Accepted lines go to standard output unchanged, and a summary goes to standard
error. Several files count as one stream, and - stands for standard input.

Each line is a record's value, so --user and --time must name fields in it. With
--envelope each line is a whole record, with its key, headers and timestamp.

Nothing is forgotten unless grace is set, so the lines may be in any order.`,
		Example: `  # Drop repeats of an ID within a day
  dedupconsumer filter events.jsonl --user value.userId --time value.ts \
      --dedup 24h --dedup-by value.id > clean.jsonl

  # See which max and window would fit
  dedupconsumer filter -c dedup.yaml --report monday.jsonl.gz tuesday.jsonl.gz

  # Find out why lines were dropped
  dedupconsumer filter -c dedup.yaml --verdicts events.jsonl | grep -v '"accepted"'

  # Try a production configuration on a topic, writing nothing to Kafka
  kcat -C -b localhost:9092 -t events -e -J | dedupconsumer filter -c dedup.yaml --envelope --report`,
		Args: noStrayConfig,
	}
	load := addSettings(cmd, config.ForFilter)
	var flags filterFlags
	cmd.Flags().BoolVar(&flags.envelope, "envelope", false, "each line is a whole record, as kcat -J prints it")
	cmd.Flags().StringVar(&flags.rejected, "rejected", "", "write the rejected lines to this `FILE`")
	cmd.Flags().BoolVar(&flags.verdicts, "verdicts", false, "print each record's verdict in place of the accepted lines")
	cmd.Flags().BoolVar(&flags.report, "report", false, "print offenders, peak rates and gaps between repeats in place of the accepted lines")
	cmd.MarkFlagsMutuallyExclusive("verdicts", "report")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		c, err := load()
		if err != nil {
			return err
		}
		return runFilter(cmd, c, flags, paths)
	}
	return cmd
}

func runFilter(cmd *cobra.Command, c *config.Config, flags filterFlags, paths []string) error {
	stdout, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
	options := filter.Options{Envelope: flags.envelope, Report: flags.report, Logger: newLogger(cmd)}
	if isTerminal(stderr) && (flags.report || !isTerminal(stdout)) {
		options.Progress = stderr
	}
	f, err := filter.New(c, options)
	if err != nil {
		return err
	}
	files, err := filter.OpenFiles(filter.Paths{
		Inputs: paths, Rejected: flags.rejected, Config: cmd.Flag("config").Value.String(),
	}, cmd.InOrStdin(), stdout)
	if err != nil {
		return err
	}
	to := sink.LineWriters{Rejected: files.Rejected}
	if flags.verdicts {
		to.Verdicts = stdout
	} else if !flags.report {
		to.Accepted = stdout
	}
	if len(paths) == 0 && isTerminal(cmd.InOrStdin()) {
		cmd.PrintErrln("No file given, so reading from the terminal; Ctrl-D ends it.")
	}

	signal.Ignore(syscall.SIGPIPE) // so that a closed pipe is an error and not the end of the process
	err = f.Run(cmd.Context(), files.Inputs, to)
	err = cmp.Or(err, files.Close())
	complete, interrupted := err == nil, errors.Is(err, context.Canceled)
	if flags.report && (complete || interrupted) {
		err = cmp.Or(err, f.WriteReport(stdout))
	}
	switch {
	case errors.Is(err, syscall.EPIPE) && (flags.rejected == "" || complete):
		return nil // as with `| head`, whoever reads has had enough
	case errors.Is(err, syscall.EPIPE):
		err = fmt.Errorf("%w, so %q is incomplete", err, flags.rejected)
	case interrupted:
		err = errors.New("interrupted before the end of the input")
	}
	return cmp.Or(err, f.WriteSummary(stderr))
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
