package rekey

import (
	"context"
	"fmt"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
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
	for _, p := range topic.All() {
		held, err := client.Bounds(ctx, p, kafka.Written)
		if err != nil {
			return err
		}
		from := kafka.Position{Partition: p, TopicID: topic.ID, Offset: max(held.First, offsets[p].Next)}
		_, err = client.Read(ctx, from, held.End, func(group *kafka.Group) error {
			for i := range group.Records {
				if _, marker, _ := Unwrap(&group.Records[i]); marker == nil {
					return kafka.Fatal(fmt.Errorf("re-keying was turned off while records still wait in %v: "+
						"run with event.partitioned_by_user: false until that topic has no lag, then turn it off", p))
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
