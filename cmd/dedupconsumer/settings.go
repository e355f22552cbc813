package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
)

// setting is a flag that stands for a key of the configuration file.
type setting struct {
	flag, key, usage string
	kafkaOnly        bool
	repeatable       bool
	bare             string   // the value when the flag is given without one
	needs            string   // the flag that this one refines
	choices          []string // for shell completion
}

var settings = []setting{
	{flag: "brokers", key: "kafka.brokers", kafkaOnly: true, repeatable: true, usage: "Kafka brokers, as `HOST:PORT,...`"},
	{flag: "input", key: "topics.input", kafkaOnly: true, usage: "the `TOPIC` to read"},
	{flag: "group", key: "group", kafkaOnly: true, usage: "the consumer `GROUP` (default <input>-dedup)"},
	{flag: "accepted", key: "topics.accepted", kafkaOnly: true, usage: "the `TOPIC` for accepted records (default <group>.accepted)"},
	{flag: "rejected-topic", key: "topics.rejected", kafkaOnly: true, usage: "the `TOPIC` for rejected records (default <group>.rejected)"},

	{flag: "user", key: "event.user", usage: "the `SELECTOR` of the user, such as value.userId (default key)"},
	{flag: "time", key: "event.time", usage: "the `SELECTOR` of the event's time (default timestamp)"},
	{flag: "time-format", key: "event.time_format", choices: []string{"unix", "unix_ms", "unix_us", "unix_ns"},
		usage: "unix, unix_ms, unix_us, unix_ns or a Go `LAYOUT` (default: RFC 3339 or any epoch)"},
	{flag: "dedup", key: "stages.dedup.dedup.window", usage: "drop a user's repeats within this `WINDOW`, such as 10m"},
	{flag: "dedup-by", key: "stages.dedup.dedup.by", repeatable: true, needs: "dedup",
		usage: "a `SELECTOR` that repeats share, such as value.id; without it, one event per user passes"},
	{flag: "limit", key: "stages.limit.rate_limit", usage: "let each user through at most `MAX/WINDOW` times, such as 100/1m"},
	{flag: "limit-by", key: "stages.limit.rate_limit.by", repeatable: true, needs: "limit",
		usage: "keep a separate limit for each value of this `SELECTOR`"},
	{flag: "count-unique", key: "stages.unique.count_unique.window", usage: "count the distinct users within this `WINDOW`"},
	{flag: "grace", key: "grace", usage: "how late a record may be, as a `DURATION` (default 2m; filter: no limit)"},
	{flag: "max-memory", key: "max_memory", usage: "the `SIZE` that windows may take, such as 4GiB (default 60% of memory)"},

	{flag: "partitioned-by-user", key: "event.partitioned_by_user", kafkaOnly: true, bare: "true", choices: []string{"true", "false"},
		usage: "each user's records lie in one partition, so none need re-keying (`BOOL`)"},
	{flag: "start", key: "start", kafkaOnly: true, choices: []string{"earliest", "latest"},
		usage: "the `PLACE` where a new group starts: earliest (default) or latest"},
	{flag: "instance-id", key: "instance_id", kafkaOnly: true, usage: "a stable `NAME` for this instance, so that a restart causes no rebalance"},
	{flag: "http", key: "http", kafkaOnly: true, usage: "the `ADDRESS` for metrics and status, or off (default 127.0.0.1:9464)"},
}

// addSettings gives cmd the -c flag and the flags that stand in for a file.
// The function that it returns loads the configuration once flags are parsed.
func addSettings(cmd *cobra.Command, use config.Use) func() (*config.Config, error) {
	flags := cmd.Flags()
	flags.SortFlags = false
	path := flags.StringP("config", "c", "", "the YAML configuration `FILE`; flags take precedence over it")
	cobra.CheckErr(cmd.MarkFlagFilename("config", "yaml", "yml"))

	values := map[string]*[]string{}
	for _, s := range settings {
		if s.kafkaOnly && use == config.ForFilter {
			continue
		}
		values[s.flag] = flags.StringArray(s.flag, nil, s.usage)
		flags.Lookup(s.flag).NoOptDefVal = s.bare
		completeWith(cmd, s.flag, s.choices...)
	}
	return func() (*config.Config, error) {
		overlay, err := givenFlags(values)
		if err != nil {
			return nil, err
		}
		var source []byte
		if flags.Changed("config") {
			if source, err = readConfig(*path); err != nil {
				return nil, config.Errorf("cannot read the configuration: %v", err)
			}
		}
		return config.Parse(*path, source, use, overlay...)
	}
}

func readConfig(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, config.MaxFileSize+1))
}

func givenFlags(values map[string]*[]string) ([]config.Flag, error) {
	given := func(flag string) bool { return values[flag] != nil && len(*values[flag]) > 0 }
	var flags []config.Flag
	for _, s := range settings {
		if !given(s.flag) {
			continue
		}
		name, texts := "--"+s.flag, *values[s.flag]
		switch {
		case len(texts) > 1 && !s.repeatable:
			return nil, config.Errorf("%s is given %d times; give it once (several stages of a kind need a file, with -c)", name, len(texts))
		case s.needs != "" && !given(s.needs):
			return nil, config.Errorf("%s needs --%s", name, s.needs)
		case s.flag == "limit":
			most, window, ok := strings.Cut(texts[0], "/")
			if !ok {
				return nil, config.Errorf("%s: %q is not MAX/WINDOW, such as 100/1m", name, texts[0])
			}
			if slices.Contains([]string{"s", "m", "h", "d"}, window) {
				window = "1" + window
			}
			flags = append(flags,
				config.Flag{Name: name, Key: s.key + ".max", Values: []string{most}},
				config.Flag{Name: name, Key: s.key + ".window", Values: []string{window}})
		default:
			flags = append(flags, config.Flag{Name: name, Key: s.key, Values: texts})
		}
	}
	return flags, nil
}

// completeWith makes the shell offer these words for a flag, and no file names.
func completeWith(cmd *cobra.Command, flag string, words ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

// choice is a flag that takes one of a few words.
type choice struct {
	value string
	words []string
}

var _ pflag.Value = (*choice)(nil)

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.words, "|") }

func (c *choice) Set(text string) error {
	if text = strings.ToLower(text); !slices.Contains(c.words, text) {
		return fmt.Errorf("use one of %s", strings.Join(c.words, ", "))
	}
	c.value = text
	return nil
}

var logLevels = map[string]slog.Level{
	"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
}

func addLogFlags(root *cobra.Command) {
	level := &choice{"info", []string{"debug", "info", "warn", "error"}}
	format := &choice{"text", []string{"text", "json"}}
	root.PersistentFlags().Var(level, "log-level", "the least severe messages to log")
	root.PersistentFlags().Var(format, "log-format", "how to write the log")
	completeWith(root, "log-level", level.words...)
	completeWith(root, "log-format", format.words...)
}

// newLogger logs to standard error as --log-level and --log-format say.
func newLogger(cmd *cobra.Command) *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevels[cmd.Flag("log-level").Value.String()]}
	if cmd.Flag("log-format").Value.String() == "json" {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
}
