// Package topics knows which topics a group needs and how they must be set up.
// It creates the missing ones and checks those made beforehand.
package topics

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
)

// Connect reaches the cluster that the configuration names.
func Connect(ctx context.Context, cfg *config.Config, log *slog.Logger) (*kafka.Client, error) {
	tlsConfig, err := cfg.Kafka.TLS.Config()
	if err != nil {
		return nil, config.Errorf("kafka.tls: %v", err)
	}
	mechanism, err := cfg.Kafka.SASL.Build(ctx)
	if err != nil {
		return nil, config.Errorf("kafka.sasl: %v", err)
	}
	return kafka.Connect(ctx, kafka.Options{
		Brokers: cfg.Kafka.Brokers, TLS: tlsConfig, SASL: mechanism, Log: log,
		ConnectTimeout: cfg.Kafka.ConnectTimeout,
		// A lost request can be sent again before its transaction times out.
		RequestTimeout: min(cfg.Kafka.TransactionTimeout, cfg.Kafka.SessionTimeout) * 2 / 5,
	})
}

// StateName is the topic that holds the state of the input's partitions.
func StateName(group string) string { return group + config.StateSuffix }

// RekeyName is the topic through which records reach their user's partition.
func RekeyName(group string) string { return group + config.RekeySuffix }

// TransactionalID is the ID of whoever holds a partition.
func TransactionalID(group string, p kafka.Partition) string {
	return fmt.Sprintf("%s.%s.%d", group, p.Topic, p.Number)
}

// Consumed is a topic that the group reads, with the topic that holds its
// partitions' state under the same numbers.
type Consumed struct {
	kafka.Topic
	State kafka.Destination
}

// Layout is a group's topics as they are at one moment.
type Layout struct {
	Input              Consumed
	Accepted, Rejected kafka.Destination
	// Both are the re-key topic, as it is read and written; nil without re-keying.
	Rekeyed *Consumed
	Rekey   *kafka.Destination
}

// Consumed lists the topics that the group reads.
func (l *Layout) Consumed() []Consumed {
	if l.Rekeyed == nil {
		return []Consumed{l.Input}
	}
	return []Consumed{l.Input, *l.Rekeyed}
}

// Judged is the topic whose partitions have the windows.
func (l *Layout) Judged() Consumed { return *cmp.Or(l.Rekeyed, &l.Input) }

// Changed reports whether a topic has since grown, gone or been re-created.
func (l *Layout) Changed(ctx context.Context, client *kafka.Client) (bool, error) {
	known := []kafka.Topic{l.Accepted.Topic, l.Rejected.Topic}
	for _, consumed := range l.Consumed() {
		known = append(known, consumed.Topic, consumed.State.Topic)
	}
	var names []string
	for _, topic := range known {
		names = append(names, topic.Name)
	}
	now, err := client.Describe(ctx, names...)
	return err == nil && slices.ContainsFunc(known, func(was kafka.Topic) bool {
		return now[was.Name].ID != was.ID || now[was.Name].Partitions != was.Partitions
	}), err
}

// Ensure makes every topic that the group needs exist and fit.
func Ensure(ctx context.Context, client *kafka.Client, cfg *config.Config, log *slog.Logger) (*Layout, error) {
	input, needs, err := Plan(ctx, client, cfg)
	if err != nil {
		return nil, err
	}
	made := map[Role]kafka.Destination{}
	for _, need := range needs {
		if made[need.Role], err = need.Ensure(ctx, client, log); err != nil {
			return nil, err
		}
	}
	layout := &Layout{Input: Consumed{input, made[State]}, Accepted: made[Accepted], Rejected: made[Rejected]}
	if rekey, ok := made[Rekey]; ok {
		layout.Rekey, layout.Rekeyed = &rekey, &Consumed{rekey.Topic, made[RekeyState]}
	}
	// A new group has no state to read, so it would learn this only at its first takeover.
	for _, consumed := range layout.Consumed() {
		if err := consumed.State.RequireRead(); err != nil {
			return nil, err
		}
	}
	return layout, nil
}

// Ensure creates or grows the topic if it has to, and checks it.
func (n Need) Ensure(ctx context.Context, client *kafka.Client, log *slog.Logger) (kafka.Destination, error) {
	for asked := false; ; asked = true {
		found, exists, err := n.Inspect(ctx, client)
		switch {
		case err != nil || exists && !n.TooFewPartitions(found):
			return found, err
		case asked: // the change has yet to reach this broker
			if !kafka.Sleep(ctx, 20*time.Millisecond) {
				return found, fmt.Errorf("waiting for topic %q to appear: %w", n.Name, ctx.Err())
			}
		case exists:
			log.Info("adding partitions to a state topic", "topic", n.Name, "partitions", n.Partitions)
			err = client.GrowTopic(ctx, n.Name, n.Partitions)
		default:
			log.Info("creating a topic", "topic", n.Name, "partitions", n.Partitions, "replication", n.Replication)
			err = client.CreateTopic(ctx, n.Topic, n.Settings)
		}
		if err != nil {
			return found, fmt.Errorf("setting up topic %q: %w", n.Name, err)
		}
	}
}
