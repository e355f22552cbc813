// Package copyloop holds the two floors: consumers that only copy one topic to
// another, so that they show what the Kafka traffic alone costs.
package copyloop

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Job says what to copy. Each record keeps its partition number.
type Job struct {
	Broker, Group, From, To, Codec string
	Commit                         time.Duration // how long a transaction stays open
}

// Codec returns franz-go's form of a compression.type.
func Codec(name string) kgo.CompressionCodec {
	switch name {
	case "lz4":
		return kgo.Lz4Compression()
	case "zstd":
		return kgo.ZstdCompression()
	default:
		return kgo.NoCompression()
	}
}

// Franz copies exactly once with franz-go, until ctx ends.
func Franz(ctx context.Context, job Job) error {
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(job.Broker),
		kgo.ConsumerGroup(job.Group),
		kgo.ConsumeTopics(job.From),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.TransactionalID(job.Group),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(Codec(job.Codec)),
		kgo.MaxBufferedRecords(200_000),
	)
	if err != nil {
		return err
	}
	defer session.Close()
	for ctx.Err() == nil {
		if err := transact(ctx, session, job); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func transact(ctx context.Context, session *kgo.GroupTransactSession, job Job) error {
	fetches := session.PollFetches(ctx)
	if err := session.Begin(); err != nil {
		return err
	}
	open, cancel := context.WithTimeout(ctx, job.Commit)
	defer cancel()
	var failure error // End waits for every callback
	done := func(_ *kgo.Record, err error) {
		if err != nil {
			failure = err
		}
	}
	for {
		if err := fetches.Err(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		for record := range fetches.RecordsAll() {
			record.Topic = job.To
			session.Produce(ctx, record, done)
		}
		if open.Err() != nil {
			break
		}
		fetches = session.PollFetches(open)
	}
	_, err := session.End(ctx, kgo.TryCommit)
	return errors.Join(err, failure)
}
