package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// Role is what a topic is for.
type Role string

// The roles.
const (
	Accepted   Role = "accepted records"
	Rejected   Role = "rejected records"
	State      Role = "state"
	Rekey      Role = "re-keying"
	RekeyState Role = "re-keyed state"
)

const (
	defaultMaxBytes = 1048588 // Kafka's
	// headerRoom is what created topics allow on top of the input's limit. They
	// allow an eighth more too, as we may compress less well than the producer.
	headerRoom = 64 << 10
	// minStateBytes holds one state entry: a piece and its envelope.
	minStateBytes = pipeline.MaxPiece + 128<<10
)

// The settings that limit timestamps. The first is from before Kafka 3.6.
const (
	differenceMax = "message.timestamp.difference.max.ms"
	beforeMax     = "message.timestamp.before.max.ms"
	afterMax      = "message.timestamp.after.max.ms"
)

// Need is a topic that a group writes, as it would be created.
type Need struct {
	kafka.Topic
	Role     Role
	Settings map[string]string

	codec *kafka.Codec // what the configuration asks for
}

// Plan describes the input, and lists the topics that the group needs beside it.
func Plan(ctx context.Context, client *kafka.Client, cfg *config.Config) (kafka.Topic, []Need, error) {
	rekeyName := RekeyName(cfg.Group)
	names := []string{cfg.Topics.Input}
	if cfg.Rules.Rekeyed {
		names = append(names, rekeyName)
	}
	existing, err := describe(ctx, client, "Read", names...)
	// A topic that was just created takes a moment to reach every broker.
	for end := time.Now().Add(cfg.Kafka.ConnectTimeout / 5); err == nil && existing[cfg.Topics.Input].Partitions == 0 && time.Now().Before(end); {
		kafka.Sleep(ctx, 100*time.Millisecond)
		existing, err = describe(ctx, client, "Read", names...)
	}
	if err != nil {
		return kafka.Topic{}, nil, err
	}
	input, ok := existing[cfg.Topics.Input]
	if !ok {
		return input, nil, kafka.Fatal(fmt.Errorf("the input topic %q does not exist: create it, or correct topics.input", cfg.Topics.Input))
	}
	given, err := client.Settings(ctx, input.Name)
	if err != nil {
		return input, nil, err
	}
	if cfg.Rules.Rekeyed && compacted(given) && cfg.Rules.User.NeedsValue() {
		return input, nil, config.Errorf("the input topic %q is compacted, and its tombstones have no %v to be re-keyed by, so they could "+
			"overtake what they delete: take event.user from the key or a header, or set event.partitioned_by_user: true if it is", input.Name, cfg.Rules.User)
	}

	var codec *kafka.Codec
	if named, ok := kafka.CodecNamed(cfg.Kafka.Compression); ok {
		codec = &named
	}
	need := func(role Role, name string, partitions int) Need {
		return Need{kafka.Topic{Name: name, Partitions: partitions, Replication: input.Replication}, role, settingsFor(role, given), codec}
	}
	needs := []Need{
		need(Accepted, cfg.Topics.Accepted, input.Partitions),
		need(Rejected, cfg.Topics.Rejected, input.Partitions),
		need(State, StateName(cfg.Group), input.Partitions),
	}
	if cfg.Rules.Rekeyed {
		// Once it exists its count stays, or users would move away from their windows.
		partitions := cmp.Or(existing[rekeyName].Partitions, cfg.Topics.RekeyPartitions, input.Partitions)
		needs = append(needs, need(Rekey, rekeyName, partitions), need(RekeyState, StateName(rekeyName), partitions))
	}
	return input, needs, nil
}

// describe looks topics up. If it is denied, it asks for the operation that the
// topics are for, which implies Describe: Describe alone would only fail later.
func describe(ctx context.Context, client *kafka.Client, operation string, names ...string) (map[string]kafka.Topic, error) {
	topics, err := client.Describe(ctx, names...)
	if denied, ok := errors.AsType[*kafka.DeniedError](err); ok {
		denied.Operation = operation
	}
	return topics, err
}

// settingsFor derives a new topic's settings from the input's.
func settingsFor(role Role, input map[string]string) map[string]string {
	maxBytes := number(input, "max.message.bytes", defaultMaxBytes)
	settings := map[string]string{
		"cleanup.policy":         "delete",
		"compression.type":       "producer",
		"message.timestamp.type": "CreateTime",
		"max.message.bytes":      strconv.FormatInt(min(max(maxBytes+maxBytes/8, defaultMaxBytes)+headerRoom, math.MaxInt32), 10),
	}
	inherit := func(names ...string) {
		for _, name := range names {
			if value, ok := input[name]; ok {
				settings[name] = value
			}
		}
	}
	inherit("min.insync.replicas")
	for _, name := range []string{differenceMax, beforeMax, afterMax} {
		if _, known := input[name]; known {
			settings[name] = strconv.FormatInt(math.MaxInt64, 10)
		}
	}
	forever := map[string]string{"retention.ms": "-1", "retention.bytes": "-1"}
	switch {
	case role == Accepted:
		inherit("retention.ms", "retention.bytes", "cleanup.policy", "delete.retention.ms", "min.compaction.lag.ms")
	case role == Rejected && input["cleanup.policy"] != "compact":
		inherit("retention.ms", "retention.bytes")
	case role == Rejected:
		maps.Copy(settings, forever)
	default:
		// We trim these ourselves, and a broker frees only whole segments.
		maps.Copy(settings, forever)
		settings["segment.bytes"] = strconv.FormatInt(max(128<<20, number(settings, "max.message.bytes", 0)), 10)
	}
	return settings
}

// Inspect describes the topic if it exists, and refuses one that would lose data.
func (n Need) Inspect(ctx context.Context, client *kafka.Client) (found kafka.Destination, exists bool, err error) {
	topics, err := describe(ctx, client, "Write", n.Name)
	if found.Topic, exists = topics[n.Name]; err != nil || !exists || found.Partitions == 0 {
		return found, false, err
	}
	settings, err := client.Settings(ctx, n.Name)
	if err != nil {
		return found, true, err
	}
	found.MaxBytes = int(number(settings, "max.message.bytes", defaultMaxBytes))
	found.Compacted = compacted(settings)
	appendTime := settings["message.timestamp.type"] == "LogAppendTime"
	if !appendTime {
		found.MaxAge, found.MaxLead = timeLimit(settings, beforeMax), timeLimit(settings, afterMax)
	}
	found.Codec = n.codec
	if forced, ok := kafka.CodecNamed(settings["compression.type"]); ok {
		found.Codec = &forced // the broker would recompress, and then check the size again
	}

	internal := n.Role != Accepted && n.Role != Rejected
	fault := ""
	switch {
	case n.Role != Accepted && found.Compacted:
		fault = "is compacted, which would erase records: set its cleanup.policy to delete"
	case internal && (number(settings, "retention.ms", -1) >= 0 || number(settings, "retention.bytes", -1) >= 0):
		fault = "has a retention that would erase what is still needed: set its retention.ms and retention.bytes to -1"
	case n.Role == Rekey && appendTime:
		fault = "would change the records' timestamps: set its message.timestamp.type to CreateTime"
	case n.holdsState() && found.MaxBytes < minStateBytes:
		fault = fmt.Sprintf("is too tight for state entries: set its max.message.bytes to at least %d", minStateBytes)
	}
	if fault != "" {
		return found, true, kafka.Fatal(fmt.Errorf("topic %q, for %s, %s", n.Name, n.Role, fault))
	}
	return found, true, nil
}

// TooFewPartitions reports whether the topic has to grow. Only state topics do.
func (n Need) TooFewPartitions(found kafka.Destination) bool {
	return n.holdsState() && found.Partitions < n.Partitions
}

func (n Need) holdsState() bool { return n.Role == State || n.Role == RekeyState }

func compacted(settings map[string]string) bool {
	return strings.Contains(settings["cleanup.policy"], "compact")
}

func number(settings map[string]string, name string, otherwise int64) int64 {
	if n, err := strconv.ParseInt(settings[name], 10, 64); err == nil {
		return n
	}
	return otherwise
}

// timeLimit returns 0 where there is no limit to speak of.
func timeLimit(settings map[string]string, name string) time.Duration {
	millis := min(number(settings, name, math.MaxInt64), number(settings, differenceMax, math.MaxInt64))
	if millis > math.MaxInt64/int64(time.Millisecond) {
		return 0
	}
	return time.Duration(max(millis, 1)) * time.Millisecond
}
