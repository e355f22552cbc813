package rekey

import (
	"context"
	"fmt"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

// CheckDrained fails if a group's re-key topic holds records that have not been
// judged. Going on without re-keying would lose them.
func CheckDrained(ctx context.Context, client *kafka.Client, group, name string) error {
	topics, err := client.Describe(ctx, name)
	topic, exists := topics[name]
	if err != nil || !exists {
		return err
	}
	offsets, err := client.StableOffsets(ctx, group, topic.All())
	if err != nil {
		return err
	}
	return Waiting(ctx, client, topic, offsets, func(p kafka.Partition, _ record.Origin) error {
		return kafka.Fatal(fmt.Errorf("re-keying was turned off while records still wait in %v: "+
			"run with event.partitioned_by_user: false until that topic has no lag, then turn it off", p))
	})
}

// Waiting passes each record of a re-key topic that lies past the group's offsets
// to each, as its partition and its origin. An error from each ends it.
func Waiting(ctx context.Context, client *kafka.Client, topic kafka.Topic, offsets map[kafka.Partition]kafka.Offset, each func(kafka.Partition, record.Origin) error) error {
	for _, p := range topic.All() {
		held, err := client.Bounds(ctx, p, kafka.Written)
		if err != nil {
			return err
		}
		from := kafka.Position{Partition: p, TopicID: topic.ID, Offset: max(held.First, offsets[p].Next)}
		_, err = client.Read(ctx, from, held.End, func(group *kafka.Group) error {
			for i := range group.Records {
				if origin, marker, _ := Unwrap(&group.Records[i]); marker == nil {
					if err := each(p, origin); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
