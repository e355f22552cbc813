package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Producer commits transactions under one transactional ID, one at a time.
//
// After Commit fails the outcome may be unknown, and the Producer must not be
// used again. A new one settles the outcome, as a side effect of its new epoch.
type Producer struct {
	client  *Client
	name    string
	timeout time.Duration
	legacy  bool // the cluster lacks KIP-890: an epoch lasts over many transactions

	id        int64
	epoch     int16
	sequences map[Partition]int32
	// strays is set when a request went unanswered. It may still arrive, and
	// under the legacy protocol would then join a later transaction.
	strays atomic.Bool
}

// NewProducer takes over a transactional ID. That aborts the open transaction
// of whoever had it, and keeps them from writing more.
func (c *Client) NewProducer(ctx context.Context, name string, timeout time.Duration) (*Producer, error) {
	p := &Producer{client: c, name: name, timeout: timeout}
	return p, p.init(ctx)
}

func (p *Producer) init(ctx context.Context) error {
	body := &kmsg.InitProducerIDRequest{
		TransactionalID: &p.name, TransactionTimeoutMillis: int32(p.timeout.Milliseconds()), ProducerID: -1, ProducerEpoch: -1,
	}
	err := p.atCoordinator(ctx, func(address string) error {
		broker, err := p.client.apiVersions(ctx, address)
		if err != nil {
			return err
		}
		response, err := call[*kmsg.InitProducerIDResponse](ctx, p.client, request{address: address, body: body})
		if err != nil {
			return err
		}
		p.legacy = !bumpsEpochs(broker)
		p.id, p.epoch, p.sequences = response.ProducerID, response.ProducerEpoch, map[Partition]int32{}
		return p.subject("", "").failure(response.ErrorCode, nil)
	})
	if errors.Is(err, kerr.InvalidTransactionTimeout) {
		return Fatal(fmt.Errorf("kafka.transaction_timeout (%v) is above the broker's transaction.max.timeout.ms", p.timeout))
	}
	if err != nil {
		return fmt.Errorf("taking the transactional ID %q: %w", p.name, err)
	}
	p.strays.Store(false)
	return nil
}

// Transaction is what commits together.
type Transaction struct {
	Batches []*Batch
	Offsets map[Partition]Offset
	// Member is whose offsets they are. The broker refuses them, and so the
	// transaction, unless its generation is the group's current one.
	Member Identity
}

// Commit runs a whole transaction, and returns where its batches were written.
// It gives up after the transaction timeout.
func (p *Producer) Commit(ctx context.Context, t Transaction) (map[Partition]Span, error) {
	defer func() {
		for _, batch := range t.Batches {
			batch.release()
		}
	}()
	written, err := p.transact(ctx, t)
	if err != nil {
		p.abort(ctx, t.Member)
	}
	return written, err
}

// abort spares readers the wait until someone takes the ID, or it times out.
func (p *Producer) abort(ctx context.Context, member Identity) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if !p.tainted() {
		_ = p.end(ctx, false)
		return
	}
	// EndTxn would leave the epoch as it is. A stray Produce would then land behind
	// the abort marker, and the next transaction would commit it (KAFKA-17754).
	_ = p.renew(ctx, member)
}

// tainted reports whether a stray request could still count.
func (p *Producer) tainted() bool { return p.legacy && p.strays.Load() }

// MustRenew reports whether the next Commit would first take the transactional
// ID again, and so from anyone who has taken it meanwhile.
func (p *Producer) MustRenew() bool { return p.tainted() }

// renew aborts what is open and moves to a new epoch, in which no stray request counts.
func (p *Producer) renew(ctx context.Context, member Identity) error {
	if member.ID != "" {
		if err := p.client.Heartbeat(ctx, member); err != nil && !errors.Is(err, kerr.RebalanceInProgress) {
			return err
		}
	}
	return p.init(ctx)
}

// queue numbers and compresses the batches, and returns each partition's in order.
func (p *Producer) queue(batches []*Batch) map[Partition][]*Batch {
	queues := map[Partition][]*Batch{}
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, batch := range batches {
		queues[batch.partition] = append(queues[batch.partition], batch)
		batch.sequence = p.sequences[batch.partition]
		p.sequences[batch.partition] = (batch.sequence + batch.count) & math.MaxInt32
		if batch.codec != Uncompressed {
			workers.Go(func() error {
				batch.compress()
				return nil
			})
		}
	}
	_ = workers.Wait()
	return queues
}

func (p *Producer) transact(ctx context.Context, t Transaction) (map[Partition]Span, error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	if err := p.begin(ctx, t); err != nil {
		return nil, err
	}
	queues := p.queue(t.Batches)
	if p.legacy && len(queues) > 0 {
		if err := p.addPartitions(ctx, slices.Collect(maps.Keys(queues))); err != nil {
			return nil, fmt.Errorf("opening the transaction: %w", err)
		}
	}
	written, err := p.produce(ctx, queues)
	if err != nil {
		return nil, fmt.Errorf("writing records: %w", err)
	}
	if err := p.end(ctx, true); err != nil {
		return nil, fmt.Errorf("committing: %w", err)
	}
	return written, nil
}

// begin sends the offsets. They go first, so that an expelled member is stopped
// before it has written anything that readers would have to wait behind.
//
// Offsets have no sequence numbers. A stray copy that arrived after the commit
// would stay pending, and the partitions' next owner wait for ever. So a
// transaction in which one went astray begins again, in a new epoch.
func (p *Producer) begin(ctx context.Context, t Transaction) error {
	for {
		if p.tainted() {
			if err := p.renew(ctx, t.Member); err != nil {
				return err
			}
		}
		if len(t.Offsets) == 0 {
			return nil
		}
		if err := p.sendOffsets(ctx, t); err != nil {
			return fmt.Errorf("sending offsets: %w", err)
		}
		if !p.tainted() {
			return nil
		}
	}
}

func (p *Producer) sendOffsets(ctx context.Context, t Transaction) error {
	group := t.Member.Group
	if p.legacy {
		body := &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group}
		err := p.atCoordinator(ctx, func(address string) error {
			response, err := send[*kmsg.AddOffsetsToTxnResponse](ctx, p, request{address: address, body: body})
			if err != nil {
				return err
			}
			return subject{group: group, transactional: p.name}.failure(response.ErrorCode, nil)
		})
		if err != nil {
			return err
		}
	}
	body := &kmsg.TxnOffsetCommitRequest{
		TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
		Group: group, Generation: t.Member.Generation, MemberID: t.Member.ID, InstanceID: t.Member.Instance,
	}
	for name, numbers := range numbersByTopic(slices.Collect(maps.Keys(t.Offsets))) {
		topic := kmsg.TxnOffsetCommitRequestTopic{Topic: name}
		for _, number := range numbers {
			offset := t.Offsets[Partition{name, number}]
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: number, Offset: offset.Next, LeaderEpoch: -1, Metadata: &offset.Note,
			})
		}
		body.Topics = append(body.Topics, topic)
	}
	return p.client.atCoordinator(ctx, coordinatorKey{groupCoordinator, group}, func(address string) error {
		response, err := send[*kmsg.TxnOffsetCommitResponse](ctx, p, request{address: address, body: body})
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, result := range topic.Partitions {
				about := subject{operation: "Read", topic: topic.Topic, group: group, transactional: p.name}
				if err := about.failure(result.ErrorCode, nil); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (p *Producer) addPartitions(ctx context.Context, partitions []Partition) error {
	body := &kmsg.AddPartitionsToTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch}
	for topic, numbers := range numbersByTopic(partitions) {
		body.Topics = append(body.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: numbers})
	}
	return p.atCoordinator(ctx, func(address string) error {
		response, err := send[*kmsg.AddPartitionsToTxnResponse](ctx, p, request{address: address, body: body})
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, result := range topic.Partitions {
				// The partition at fault says more than those skipped for its sake.
				failure := p.subject("Write", topic.Topic).failure(result.ErrorCode, nil)
				if failure != nil && (err == nil || result.ErrorCode != kerr.OperationNotAttempted.Code) {
					err = failure
				}
			}
		}
		return err
	})
}

func (p *Producer) end(ctx context.Context, commit bool) error {
	body := &kmsg.EndTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
	return p.atCoordinator(ctx, func(address string) error {
		response, err := send[*kmsg.EndTxnResponse](ctx, p, request{address: address, body: body})
		if err != nil {
			return err
		}
		if response.ErrorCode == 0 && response.Version >= 5 && response.ProducerID >= 0 {
			p.id, p.epoch = response.ProducerID, response.ProducerEpoch
			clear(p.sequences)
		}
		return p.subject("", "").failure(response.ErrorCode, nil)
	})
}

// send makes one call inside a transaction.
func send[R kmsg.Response](ctx context.Context, p *Producer, r request) (R, error) {
	r.legacy = p.legacy
	response, err := call[R](ctx, p.client, r)
	if err != nil {
		p.strays.Store(true)
	}
	return response, err
}

func (p *Producer) atCoordinator(ctx context.Context, try func(address string) error) error {
	return p.client.atCoordinator(ctx, coordinatorKey{transactionCoordinator, p.name}, try)
}

func (p *Producer) subject(operation, topic string) subject {
	return subject{operation: operation, topic: topic, transactional: p.name}
}
