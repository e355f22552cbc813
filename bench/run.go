package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/harness"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/report"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

var measures = []string{harness.Throughput, harness.Restore, harness.Idle, harness.Latency, harness.Filter}

func runCommand(ctx context.Context, flags *flag.FlagSet, args []string) error {
	o, err := parseRunFlags(flags, args)
	if err != nil {
		return err
	}
	debug.SetGCPercent(200) // loading and checking allocate for every record
	runErr := harness.Run(ctx, o)
	file, err := results.Load(o.Results)
	if err == nil && len(file.Series) > 0 {
		fmt.Print(report.Tables(file))
	}
	return errors.Join(runErr, err)
}

func parseRunFlags(flags *flag.FlagSet, args []string) (o harness.Options, err error) {
	var names []string
	for _, w := range workload.All() {
		names = append(names, w.Name)
	}
	everyone := []string{
		results.Ours, results.OneCore, results.StreamsMemory, results.StreamsRocksDB, results.Flink, results.FranzCopy, results.KafkaGoCopy,
	}
	workloads := flags.String("workloads", workload.First, "any of "+strings.Join(names, ","))
	contenders := flags.String("contenders", strings.Join(everyone, ","), "who runs")
	chosen := flags.String("measures", harness.Throughput, "any of "+strings.Join(measures, ","))
	flags.IntVar(&o.Records, "records", 10_000_000, "the size of each backlog")
	flags.IntVar(&o.Rounds, "rounds", 3, "turns for each contender")
	file := flags.String("file", "", "JSON Lines for the workload \"file\"")
	fields := flags.String("file-fields", "user,page,time", "its top-level fields: the user, the ID and the time")
	flags.IntVar(&o.Rate, "rate", 5000, "records a second while latency is measured")
	flags.DurationVar(&o.Hold, "hold", 10*time.Second, "how long latency and idleness are measured")
	flags.Int64Var(&o.FilterBytes, "filter-bytes", 1e9, "the size of the file to filter")
	flags.DurationVar(&o.Limit, "limit", 10*time.Minute, "the time after which a turn fails")
	flags.StringVar(&o.Binary, "binary", "", "the dedupconsumer to measure (default: build this checkout)")
	flags.StringVar(&o.Java, "java", "java", "the JVM for the peers")
	flags.StringVar(&o.Heap, "heap", "8g", "the peers' heap")
	tuning := flags.String("tune", "", "space-separated JVM options and name=value settings that override the peers' own")
	flags.IntVar(&o.Port, "port", 21000, "the first of the 11 loopback ports to use")
	flags.StringVar(&o.Results, "results", defaultResults, "the `file` of samples")
	flags.BoolVar(&o.Extend, "extend", false, "add to earlier samples of the same size instead of replacing them")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if o.Records < 1 || o.Rounds < 1 || o.Rate < 1 || o.FilterBytes < 1 || o.Hold < time.Second {
		return o, errors.New("-records, -rounds, -rate and -filter-bytes must be positive, and -hold at least 1s")
	}
	o.Contenders, o.Measures, o.Tuning = strings.Split(*contenders, ","), strings.Split(*chosen, ","), strings.Fields(*tuning)
	for _, name := range o.Contenders {
		if !slices.Contains(everyone, name) {
			return o, fmt.Errorf("no contender is named %q", name)
		}
	}
	for _, name := range o.Measures {
		if !slices.Contains(measures, name) {
			return o, fmt.Errorf("no measure is named %q", name)
		}
	}
	for name := range strings.SplitSeq(*workloads, ",") {
		w, err := workload.Named(name)
		if name == workload.File {
			w, err = withFile(w, *file, strings.Split(*fields, ","))
		}
		if err != nil {
			return o, err
		}
		o.Workloads = append(o.Workloads, w)
	}
	if _, err := os.Stat("peers"); err != nil {
		return o, fmt.Errorf("run this in the bench directory: %w", err)
	}
	o.Root, err = filepath.Abs("..")
	return o, err
}

func withFile(w workload.Workload, path string, fields []string) (workload.Workload, error) {
	if path == "" || len(fields) != 3 || len(slices.Compact(slices.Sorted(slices.Values(fields)))) != 3 {
		return w, errors.New(`the workload "file" needs -file, and three different -file-fields`)
	}
	file, err := os.Open(path)
	if err != nil {
		return w, err
	}
	defer func() { _ = file.Close() }()
	if w, err = w.WithFile(file, fields[0], fields[1], fields[2]); err != nil {
		return w, fmt.Errorf("%s: %w", path, err)
	}
	return w, nil
}
