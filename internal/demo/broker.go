package demo

import (
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/dedupconsumer/dedupconsumer/internal/topics"
)

const (
	partitions = 3
	accepted   = group + ".accepted"
	rejected   = group + ".rejected"

	// keptOffsets is how much of each partition stays to be read: a few minutes' worth.
	keptOffsets = 20_000
)

// broker is one embedded Kafka node on loopback. It keeps everything in memory.
type broker struct{ *kfake.Cluster }

func startBroker() (*broker, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		return nil, err
	}
	// Made here for their small segments, since only a whole one is ever freed.
	settings := map[string]string{"segment.bytes": "1048576", "retention.ms": "-1"}
	rekey := topics.RekeyName(group)
	for _, name := range []string{input, accepted, rejected, topics.StateName(group), rekey, topics.StateName(rekey)} {
		if err := cluster.CreateTopic(name, partitions, settings); err != nil {
			cluster.Close()
			return nil, err
		}
	}
	return &broker{cluster}, nil
}

func (b *broker) address() string { return b.ListenAddrs()[0] }

// received counts the input's records, whoever sent them.
func (b *broker) received() (total int64) {
	for _, p := range b.PartitionInfos(input) {
		total += p.HighWatermark
	}
	return total
}

// tidy deletes old records, but none that is still to be judged, so that a demo
// left running does not grow. The consumer trims its internal topics itself.
func (b *broker) tidy() error {
	state := b.GroupInfo(group)
	if state == nil {
		return nil
	}
	for _, topic := range []string{input, accepted, rejected} {
		for _, p := range b.PartitionInfos(topic) {
			before := p.LastStableOffset - keptOffsets
			if topic == input {
				before = min(before, state.Commits[input][p.Partition].Offset)
			}
			if before < p.LogStartOffset+keptOffsets/10 {
				continue
			}
			if err := b.DeleteRecords(topic, p.Partition, before); err != nil {
				return err
			}
		}
	}
	return nil
}
