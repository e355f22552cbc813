package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// What OffsetAt takes in place of a time.
const (
	End   int64 = -1
	Start int64 = -2
)

// Isolation says where a partition ends.
type Isolation int8

const (
	// Written ends at the high watermark, past the records of open transactions.
	Written Isolation = iota
	// Decided ends before the first record of an open transaction.
	Decided
)

// OffsetAt returns a partition's Start or End, or the first offset at or after
// a time in Unix milliseconds, which is -1 if there is none.
func (c *Client) OffsetAt(ctx context.Context, p Partition, at int64, isolation Isolation) (offset int64, err error) {
	err = c.atLeader(ctx, p, func(l leader) error {
		body := &kmsg.ListOffsetsRequest{ReplicaID: -1, IsolationLevel: int8(isolation), Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic:      p.Topic,
			Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: p.Number, CurrentLeaderEpoch: l.epoch, Timestamp: at}},
		}}}
		response, err := call[*kmsg.ListOffsetsResponse](ctx, c, request{address: l.address, body: body})
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, result := range topic.Partitions {
				offset = result.Offset
				err = subject{operation: "Describe", topic: p.Topic}.failure(result.ErrorCode, nil)
			}
		}
		return err
	})
	return offset, err
}

// Span is the offsets from First up to, but without, End.
type Span struct{ First, End int64 }

// Bounds returns the offsets that a partition holds.
func (c *Client) Bounds(ctx context.Context, p Partition, isolation Isolation) (span Span, err error) {
	if err := c.takeReader(ctx); err != nil {
		return span, err
	}
	defer c.returnReader()
	if span.First, err = c.OffsetAt(ctx, p, Start, isolation); err != nil {
		return span, err
	}
	span.End, err = c.OffsetAt(ctx, p, End, isolation)
	return span, err
}

// Offset is a group's place in a partition.
type Offset struct {
	Next int64
	Note string // Kafka's "metadata"
}

// StableOffsets returns the group's offsets for those partitions that have one,
// after waiting for every transaction that is committing one of them.
func (c *Client) StableOffsets(ctx context.Context, group string, partitions []Partition) (map[Partition]Offset, error) {
	return c.groupOffsets(ctx, group, partitions, true)
}

// RecentOffsets is StableOffsets without the wait, so it may be a commit behind.
func (c *Client) RecentOffsets(ctx context.Context, group string, partitions []Partition) (map[Partition]Offset, error) {
	return c.groupOffsets(ctx, group, partitions, false)
}

func (c *Client) groupOffsets(ctx context.Context, group string, partitions []Partition, stable bool) (map[Partition]Offset, error) {
	body := &kmsg.OffsetFetchRequest{Group: group, RequireStable: stable, Topics: []kmsg.OffsetFetchRequestTopic{}}
	for topic, numbers := range numbersByTopic(partitions) {
		body.Topics = append(body.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: numbers})
	}
	offsets := map[Partition]Offset{}
	return offsets, c.atCoordinator(ctx, coordinatorKey{groupCoordinator, group}, func(address string) error {
		response, err := call[*kmsg.OffsetFetchResponse](ctx, c, request{address: address, body: body})
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, result := range topic.Partitions {
				if err := (subject{operation: "Describe", topic: topic.Topic, group: group}).failure(result.ErrorCode, nil); err != nil {
					return err
				}
				if result.Offset < 0 {
					continue
				}
				offset := Offset{Next: result.Offset}
				if result.Metadata != nil {
					offset.Note = *result.Metadata
				}
				offsets[Partition{topic.Topic, result.Partition}] = offset
			}
		}
		if response.ErrorCode == kerr.GroupIDNotFound.Code { // so it has no offsets
			return nil
		}
		return subject{group: group}.failure(response.ErrorCode, nil)
	})
}
