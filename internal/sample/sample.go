// Package sample looks at the latest records of a topic, outside any group.
package sample

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

const (
	// A sample holds about this many records and bytes, over all partitions.
	totalRecords = 64 << 10
	totalBytes   = 64 << 20
	minRecords   = 500 // of each partition
)

var errEnough = errors.New("enough")

// Recent passes the last records of each partition to each. Older ones would
// tell of producers and partition counts that are gone.
func Recent(ctx context.Context, client *kafka.Client, topic kafka.Topic, each func(record.Origin, *record.Record)) error {
	count := int64(max(totalRecords/topic.Partitions, minRecords))
	for _, p := range topic.All() {
		held, err := client.Bounds(ctx, p, kafka.Decided)
		if err != nil {
			return err
		}
		room := totalBytes / topic.Partitions
		from := kafka.Position{Partition: p, TopicID: topic.ID, Offset: max(held.First, held.End-count)}
		_, err = client.Read(ctx, from, held.End, func(group *kafka.Group) error {
			for i := range group.Records {
				each(record.Origin{Partition: p.Number, Offset: group.Offsets[i]}, &group.Records[i])
				room -= len(group.Records[i].Value)
			}
			if room < 0 {
				return errEnough
			}
			return nil
		})
		// A sample may have holes: what cannot be read is reported when its turn comes.
		_, unreadable := errors.AsType[*kafka.UnreadableError](err)
		if err != nil && !unreadable && !errors.Is(err, errEnough) && !errors.Is(err, kafka.ErrOutOfRange) {
			return err
		}
	}
	return nil
}

// Spread finds a user whose records lie in two partitions. The zero value is ready.
type Spread struct {
	seed  maphash.Seed
	first map[uint64]record.Origin
	// Split holds two records of one user in different partitions, once there are such.
	Split []record.Origin
}

// Add notes where a user was seen.
func (s *Spread) Add(user []byte, at record.Origin) {
	if len(user) == 0 || s.Split != nil {
		return
	}
	if s.first == nil {
		s.seed, s.first = maphash.MakeSeed(), map[uint64]record.Origin{}
	}
	id := maphash.Bytes(s.seed, user)
	if first, seen := s.first[id]; !seen {
		s.first[id] = at
	} else if first.Partition != at.Partition {
		s.Split = []record.Origin{first, at}
	}
}

// CheckKeys fails if a key lies in two partitions, as it does where a producer ignores keys.
func CheckKeys(ctx context.Context, client *kafka.Client, topic kafka.Topic) error {
	var spread Spread
	if err := Recent(ctx, client, topic, func(at record.Origin, r *record.Record) { spread.Add(r.Key, at) }); err != nil {
		return err
	}
	if split := spread.Split; split != nil {
		return kafka.Fatal(fmt.Errorf("one key lies in two partitions of %q (%d at offset %d, and %d at offset %d), so its user would have two windows: "+
			"set event.partitioned_by_user: false to re-key the records, or true to judge them where they lie",
			topic.Name, split[0].Partition, split[0].Offset, split[1].Partition, split[1].Offset))
	}
	return nil
}
