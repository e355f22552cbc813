package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

// patience is how long the outputs may stay silent while records are missing. It outlasts a checkpoint.
const patience = time.Minute

// outputReader reads a turn's outputs as a read_committed client, and tallies their verdicts.
type outputReader struct {
	turn   *turn
	client *kgo.Client
	topics []string
	got    workload.Tally
	next   map[partition]int64
}

func (t *turn) read(topics ...string) (*outputReader, error) {
	client, err := t.bench.broker.client(kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	return &outputReader{turn: t, client: client, topics: topics, next: map[partition]int64{}}, err
}

// poll tallies one fetch, and passes each record to visit.
func (r *outputReader) poll(ctx context.Context, visit func(*kgo.Record)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	fetches := r.client.PollFetches(ctx)
	if err := fetches.Err(); err != nil {
		return fmt.Errorf("reading the outputs, having %v: %w", r.got, err)
	}
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		for _, record := range p.Records {
			if !record.Attrs.IsControl() {
				r.got[r.verdict(record)].Add(record.Key, record.Value)
				visit(record)
			}
		}
		if n := len(p.Records); n > 0 {
			r.next[partition{p.Topic, p.Partition}] = p.Records[n-1].Offset + 1
		}
	})
	return nil
}

func (r *outputReader) verdict(record *kgo.Record) workload.Verdict {
	if record.Topic == r.turn.accepted {
		return workload.Accepted
	}
	if header(record, "dedup.stage") == nil || header(record, "dedup.detail") == nil || header(record, "dedup.source") == nil {
		return workload.Other
	}
	switch reason := string(header(record, "dedup.reason")); {
	case reason == "duplicate":
		return workload.Duplicate
	case reason == "rate_limited" && header(record, "dedup.retry_after_ms") != nil:
		return workload.RateLimited
	default:
		return workload.Other
	}
}

func header(record *kgo.Record, name string) []byte {
	for _, h := range record.Headers {
		if h.Key == name {
			return h.Value
		}
	}
	return nil
}

// finish reads until it has as many records as it should and is at the end of
// the topics, so that extra records show too. Then it compares them.
func (r *outputReader) finish(ctx context.Context, want workload.Tally) error {
	for {
		if r.got.Total().Count >= want.Total().Count {
			ends, err := r.turn.bench.broker.ends(ctx, r.topics...)
			if err != nil {
				return err
			}
			behind := false
			ends.Each(func(end kadm.ListedOffset) {
				behind = behind || r.next[partition{end.Topic, end.Partition}] < end.Offset
			})
			if !behind {
				break
			}
		}
		if err := r.poll(ctx, func(*kgo.Record) {}); err != nil {
			return err
		}
	}
	if r.got != want {
		return fmt.Errorf("accepted, duplicate, rate-limited and other records (count and checksum) are %v, but the model has %v", r.got, want)
	}
	return nil
}

func (t *turn) want() workload.Tally {
	if t.kind == floor {
		return workload.Tally{workload.Accepted: t.input.want.Total()}
	}
	return t.input.want
}

// verify holds the outputs against the model. The rejects alone settle every
// verdict at a tenth of the cost; whole also shows that nothing else is amiss.
func (t *turn) verify(ctx context.Context, whole bool) error {
	want, topics := t.want(), []string{t.rejected}
	if whole {
		topics = append(topics, t.accepted)
	} else {
		want[workload.Accepted] = workload.Digest{}
	}
	reader, err := t.read(topics...)
	if err != nil {
		return err
	}
	defer reader.client.Close()
	return reader.finish(ctx, want)
}
