package copyloop

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
)

const batchRecords = 20_000

// KafkaGo copies with kafka-go's Reader and Writer, until ctx ends. They have
// no transactions, so this is at least once.
func KafkaGo(ctx context.Context, job Job) (err error) {
	var codec kafka.Compression
	if err := codec.UnmarshalText([]byte(job.Codec)); err != nil {
		return err
	}
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{job.Broker}, GroupID: job.Group, Topic: job.From,
		MaxBytes: 4 << 20, MaxWait: 100 * time.Millisecond, QueueCapacity: batchRecords, CommitInterval: time.Second,
	})
	writer := &kafka.Writer{
		Addr: kafka.TCP(job.Broker), Topic: job.To, RequiredAcks: kafka.RequireAll, Compression: codec,
		BatchSize: batchRecords, BatchBytes: 900_000, BatchTimeout: time.Millisecond,
		Balancer: kafka.BalancerFunc(func(m kafka.Message, _ ...int) int { return m.Partition }),
	}
	defer func() { err = errors.Join(err, writer.Close(), reader.Close()) }()

	var batch []kafka.Message
	for ctx.Err() == nil {
		if batch, err = fill(ctx, reader, batch[:0], job.Commit); err == nil {
			err = forward(ctx, reader, writer, batch, job.From)
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func fill(ctx context.Context, reader *kafka.Reader, batch []kafka.Message, wait time.Duration) ([]kafka.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for len(batch) < batchRecords {
		message, err := reader.FetchMessage(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			break
		} else if err != nil {
			return nil, err
		}
		message.Topic = "" // a Writer with a topic refuses messages that name one
		batch = append(batch, message)
	}
	return batch, nil
}

func forward(ctx context.Context, reader *kafka.Reader, writer *kafka.Writer, batch []kafka.Message, from string) error {
	if err := writer.WriteMessages(ctx, batch...); err != nil {
		return err
	}
	// Only each partition's last message needs committing.
	var last []kafka.Message
	for _, m := range batch {
		for len(last) <= m.Partition {
			last = append(last, kafka.Message{})
		}
		last[m.Partition].Topic, last[m.Partition].Partition, last[m.Partition].Offset = from, m.Partition, m.Offset
	}
	return reader.CommitMessages(ctx, slices.DeleteFunc(last, func(m kafka.Message) bool { return m.Topic == "" })...)
}
