package kafka

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// requestBytes is where a Produce request is full. It fits a pooled buffer with
// one more batch on top.
const requestBytes = 3<<20 - 64<<10

// delivery is a transaction's batches on their way out. A partition has one in
// flight at a time, so a retry cannot reorder them, and the broker knows a
// repeated batch by its sequence number.
type delivery struct {
	producer *Producer
	mu       sync.Mutex
	queues   map[Partition][]*Batch
	written  map[Partition]Span
}

func (p *Producer) produce(ctx context.Context, queues map[Partition][]*Batch) (map[Partition]Span, error) {
	d := &delivery{producer: p, queues: queues, written: make(map[Partition]Span, len(queues))}
	return d.written, p.client.retry(ctx, func() error { return d.attempt(ctx) })
}

// attempt sends what is left, to all leaders at once.
func (d *delivery) attempt(ctx context.Context) error {
	byLeader := map[string][]Partition{}
	for partition := range d.queues {
		l, err := d.producer.client.leader(ctx, partition)
		if err != nil {
			return err
		}
		byLeader[l.address] = append(byLeader[l.address], partition)
	}
	results := make(chan error, len(byLeader))
	for address, partitions := range byLeader {
		go func() { results <- d.drain(ctx, address, partitions) }()
	}
	var worst error
	for range byLeader {
		worst = worse(worst, <-results)
	}
	return worst
}

// worse prefers an error that ends the transaction to one that may pass.
func worse(a, b error) error {
	if a == nil || b != nil && passing(a) {
		return b
	}
	return a
}

// drain sends these partitions' batches to their leader, until none is left or one fails.
func (d *delivery) drain(ctx context.Context, address string, partitions []Partition) error {
	for {
		batches, size := d.next(partitions)
		if len(batches) == 0 {
			return nil
		}
		if err := d.send(ctx, address, batches, size); err != nil {
			for _, batch := range batches {
				d.producer.client.forgetLeader(batch.partition)
			}
			return err
		}
	}
}

func (d *delivery) next(partitions []Partition) (batches []*Batch, size int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, partition := range partitions {
		if queue := d.queues[partition]; len(queue) > 0 && size < requestBytes {
			batches = append(batches, queue[0])
			size += len(queue[0].bytes) + len(partition.Topic) + 32
		}
	}
	return batches, size
}

func (d *delivery) send(ctx context.Context, address string, batches []*Batch, size int) error {
	p := d.producer
	body := &kmsg.ProduceRequest{TransactionID: &p.name, Acks: -1, TimeoutMillis: p.client.brokerTimeout()}
	for name, batches := range byTopic(batches, func(b *Batch) string { return b.partition.Topic }) {
		topic := kmsg.ProduceRequestTopic{Topic: name}
		for _, batch := range batches {
			batch.seal(p.id, p.epoch) // only now, so that the checksum brings it into the cache for the copy
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: batch.partition.Number, Records: batch.bytes})
		}
		body.Topics = append(body.Topics, topic)
	}
	response, err := send[*kmsg.ProduceResponse](ctx, p, request{address: address, body: body, size: size + 1<<10})
	if err != nil {
		return err
	}
	answered := 0
	for _, topic := range response.Topics {
		for _, result := range topic.Partitions {
			answered++
			if failure := p.subject("Write", topic.Topic).failure(result.ErrorCode, result.ErrorMessage); failure != nil {
				err = worse(err, failure)
			} else {
				d.done(Partition{topic.Topic, result.Partition}, result.BaseOffset)
			}
		}
	}
	if answered != len(batches) {
		return errors.New("the broker's answer does not match the request")
	}
	return err
}

func (d *delivery) done(partition Partition, offset int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	queue := d.queues[partition]
	if len(queue) == 0 {
		return
	}
	span, begun := d.written[partition]
	if !begun {
		span.First = offset
	}
	span.End = offset + int64(queue[0].count)
	d.written[partition] = span
	queue[0].release()
	if d.queues[partition] = queue[1:]; len(queue) == 1 {
		delete(d.queues, partition)
	}
}
