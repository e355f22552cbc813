package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// responseBytes leaves room for the response's own fields within a pooled buffer.
	responseBytes = 4<<20 - 64<<10
	// partitionBytes is the least that a partition is offered in a response.
	partitionBytes = 1 << 20
	// maxReaders bounds the memory and connections of many Reads at once. They
	// take turns by the response, so a long one holds up no other.
	maxReaders = 8
	readWait   = 100 * time.Millisecond
)

// ErrOutOfRange means that a partition does not hold the offset asked for.
var ErrOutOfRange = kerr.OffsetOutOfRange

// Position is a place to read from.
type Position struct {
	Partition Partition
	TopicID   [16]byte // so that a topic re-created under its name is not read by mistake
	Offset    int64
}

// Fetched is what a broker returned for one partition, not yet decoded.
type Fetched struct {
	Partition Partition
	From, To  int64     // the offsets that are left to decode
	Decided   int64     // where the partition ends for a read_committed reader
	Written   int64     // its high watermark
	Asked     time.Time // when the request was sent
	Err       error

	batches  []byte
	aborted  []kmsg.FetchResponseTopicPartitionAbortedTransaction // not reached yet, in order
	aborting map[int64]bool                                       // producers inside an aborted transaction
	buffer   *sharedBuffer
}

// sharedBuffer is a response, which is recycled when all its partitions are released.
type sharedBuffer struct {
	bytes []byte
	users atomic.Int32
}

// Size is how many bytes are left to decode.
func (f *Fetched) Size() int { return len(f.batches) }

// Release gives up the fetched bytes, and with them the records decoded from them.
func (f *Fetched) Release() {
	if f.buffer != nil && f.buffer.users.Add(-1) == 0 {
		putBuffer(f.buffer.bytes)
	}
	f.buffer, f.batches = nil, nil
}

// fetch sends one request, for partitions that share a leader.
func (c *Client) fetch(ctx context.Context, address string, positions []Position, wait time.Duration) ([]*Fetched, error) {
	body := kmsg.NewPtrFetchRequest()
	body.ReplicaID, body.IsolationLevel = -1, int8(Decided)
	body.MinBytes, body.MaxBytes, body.MaxWaitMillis = 1, responseBytes, int32(wait.Milliseconds())
	asked := make(map[Partition]int64, len(positions))
	names := map[[16]byte]string{}
	for _, position := range positions {
		// The broker fills the response in this order, so it is kept.
		if n := len(body.Topics); n == 0 || body.Topics[n-1].Topic != position.Partition.Topic {
			body.Topics = append(body.Topics, kmsg.FetchRequestTopic{Topic: position.Partition.Topic, TopicID: position.TopicID})
			names[position.TopicID] = position.Partition.Topic
		}
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset = position.Partition.Number, position.Offset
		wanted.PartitionMaxBytes = int32(max(partitionBytes, responseBytes/len(positions)))
		if l, ok := c.knownLeader(position.Partition); ok {
			wanted.CurrentLeaderEpoch = l.epoch
		}
		topic := &body.Topics[len(body.Topics)-1]
		topic.Partitions = append(topic.Partitions, wanted)
		asked[position.Partition] = position.Offset
	}

	sent := time.Now()
	response, bytes, err := callBorrowing[*kmsg.FetchResponse](ctx, c,
		request{address: address, body: body, timeout: wait + 2*c.options.RequestTimeout})
	if err != nil {
		return nil, err
	}
	if err := (subject{}).failure(response.ErrorCode, nil); err != nil {
		return nil, err
	}
	buffer := &sharedBuffer{bytes: bytes}
	results := make([]*Fetched, 0, len(positions))
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			p := Partition{cmp.Or(topic.Topic, names[topic.TopicID]), topic.Partitions[i].Partition}
			if from, ok := asked[p]; ok {
				f := newFetched(p, from, &topic.Partitions[i])
				f.Asked, f.buffer = sent, buffer
				results = append(results, f)
			}
		}
	}
	buffer.users.Store(int32(len(results)))
	return results, nil
}

func newFetched(p Partition, from int64, result *kmsg.FetchResponseTopicPartition) *Fetched {
	f := &Fetched{
		Partition: p, From: from, To: from, Decided: result.LastStableOffset, Written: result.HighWatermark,
		Err:     subject{operation: "Read", topic: p.Topic}.failure(result.ErrorCode, nil),
		batches: result.RecordBatches, aborted: result.AbortedTransactions,
	}
	slices.SortFunc(f.aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	for raw, rest, ok := cutBatch(f.batches); ok; raw, rest, ok = cutBatch(rest) {
		f.To = max(f.To, batchEnd(raw))
	}
	return f
}

// Read passes each committed record from a position up to an offset to each,
// waiting for open transactions on the way. It may pass a few records more, and
// returns the offset that it reached. An error from each ends it and is returned.
func (c *Client) Read(ctx context.Context, from Position, end int64, each func(*Group) error) (int64, error) {
	var decoder Decoder
	moved := time.Now()
	for from.Offset < end {
		next, err := c.readOnce(ctx, &decoder, from, each)
		if err != nil {
			return from.Offset, err
		}
		if next > from.Offset {
			from.Offset, moved = next, time.Now()
		} else {
			c.warnIfLong(moved, fmt.Errorf("a transaction is still open at %v/%d", from.Partition, from.Offset))
		}
	}
	return from.Offset, nil
}

func (c *Client) readOnce(ctx context.Context, decoder *Decoder, from Position, each func(*Group) error) (int64, error) {
	if err := c.takeReader(ctx); err != nil {
		return 0, err
	}
	defer c.returnReader()
	var f *Fetched
	err := c.atLeader(ctx, from.Partition, func(l leader) error {
		results, err := c.fetch(ctx, l.address, []Position{from}, readWait)
		if err != nil {
			return err
		}
		if len(results) == 0 { // the broker is throttling us
			return brokenError{errors.New("the fetch came back empty")}
		}
		f = results[0]
		return f.Err
	})
	if err != nil {
		return 0, fmt.Errorf("reading %v/%d: %w", from.Partition, from.Offset, err)
	}
	defer f.Release()
	return f.To, decoder.Decode(f, func() bool { return true }, each)
}

func (c *Client) takeReader(ctx context.Context) error {
	select {
	case c.readers <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) returnReader() { <-c.readers }
