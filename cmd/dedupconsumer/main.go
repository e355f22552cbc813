// Command dedupconsumer removes duplicates and floods from a Kafka topic or a
// file of JSON Lines. This package holds only flags and wiring.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/gcpace"
)

// version is set by release builds: -ldflags "-X main.version=v1.2.3".
var version string

// Exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// A second signal ends the process at once, unless it comes this soon after the
// first: timeout(1) signals both its child and the process group.
const signalEcho = 500 * time.Millisecond

func main() {
	gcpace.Start()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(signalEcho, stop) })
	os.Exit(execute(ctx, newRoot()))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "dedupconsumer",
		Short: "Remove duplicates and floods from a Kafka topic, exactly once",
		Long: `dedupconsumer reads a Kafka topic and writes each record to one of two others,
exactly once: accepted, or rejected with the reason. It drops duplicates and holds
each user to rate limits, over rolling windows in the events' own time.

A selector says where a field is: key, timestamp, header.NAME, value.a.b,
value.items[0], or "A or B" for the first that is present.

Exit status: 0 done (rejects included), 1 failed, 2 wrong usage or configuration.`,
		Example: `  # See it work, with nothing else installed
  dedupconsumer demo

  # Try rules on a dump, and see which limits would fit
  dedupconsumer filter events.jsonl --user value.userId --time value.ts \
      --dedup 10m --dedup-by value.id --limit 100/1m --report

  # Enforce them on a topic
  dedupconsumer run --brokers localhost:9092 --input events --user value.userId \
      --dedup 10m --dedup-by value.id --limit 100/1m

  # The same from a file, which can also hold TLS, formats, exemptions and more
  dedupconsumer run -c dedup.yaml`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("dedupconsumer {{.Version}}\n")
	root.SetFlagErrorFunc(suggestFlag)
	addLogFlags(root)
	root.AddCommand(newRunCommand())
	root.AddCommand(newFilterCommand())
	root.AddCommand(newDemoCommand())
	root.AddCommand(newCheckCommand())
	root.AddCommand(newExplainCommand())
	root.AddCommand(newRedriveCommand())
	root.AddCommand(newResetCommand())
	return root
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// execute runs the command line, reports any error and returns the exit status.
func execute(ctx context.Context, root *cobra.Command) int {
	// Cobra's own errors have no type, but they all come before a command starts.
	started := false
	for _, cmd := range root.Commands() {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	root.PrintErrln("dedupconsumer:", err)
	if !started {
		root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	if _, wrong := errors.AsType[*config.Error](err); wrong {
		return exitUsage
	}
	return exitFailed
}
