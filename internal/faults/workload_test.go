//go:build integration

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The rules, in event time. It passes by the record and not by the wall clock,
// so at any rate the windows forget many times over, and yet after each restart
// there are duplicates of records from before it.
const (
	step        = 100 * time.Microsecond // between two records
	disorder    = 300 * time.Millisecond
	grace       = time.Second
	dedupWindow = 4 * time.Second
	limitWindow = time.Second
	limitMax    = 20

	users    = 2000
	flooders = 30 // the first users; they send about twice their limit

	// round is how many records are sent before waiting for them. It keeps the
	// partitions within grace of each other while one of them has no leader.
	round = 1000
)

// workload is an endless stream, in which each record follows from its number.
type workload struct {
	seed       uint64
	partitions int
	scattered  bool // half of the users' records lie in any partition
	start      time.Time
}

type event struct {
	user, id  int
	at        time.Duration // since the start
	partition int32
	invalid   bool // it lacks its ID
}

func (w workload) event(n int) event {
	var random rand.PCG
	random.Seed(w.seed, uint64(n)*0x9e3779b97f4a7c15)
	below := func(limit int) int { return int(random.Uint64() % uint64(limit)) }

	e := event{user: below(users), id: n}
	switch back := 1 + below(int(dedupWindow/step)*5/4); {
	case below(5) == 0 && back <= n: // a repeat, at times from just outside the window
		first := w.event(n - back)
		e.user, e.id = first.user, first.id
	case below(8) == 0:
		e.user = below(flooders)
	}
	e.at = (time.Duration(n)*step - time.Duration(below(int(disorder)))).Truncate(time.Millisecond)
	e.invalid = below(200) == 0
	if e.partition = int32(e.user % w.partitions); !w.ordered(e.user) {
		e.partition = int32(below(w.partitions))
	}
	return e
}

// ordered reports whether a user's records lie in one partition, which fixes their verdicts.
func (w workload) ordered(user int) bool { return !w.scattered || user/w.partitions%2 == 0 }

const numberHeader = "n"

func (w workload) record(n int, e event) *kgo.Record {
	key := strconv.AppendInt([]byte("u"), int64(e.user), 10)
	value := append(append(append(make([]byte, 0, 48), `{"user":"`...), key...), '"')
	if !e.invalid {
		value = strconv.AppendInt(append(value, `,"id":`...), int64(e.id), 10)
	}
	return &kgo.Record{
		Partition: e.partition, Key: key, Value: append(value, '}'), Timestamp: w.start.Add(e.at),
		Headers: []kgo.RecordHeader{{Key: numberHeader, Value: strconv.AppendInt(nil, int64(n), 10)}},
	}
}

// progress counts the records that have been made, and those that the brokers have.
type progress struct{ made, sent atomic.Int64 }

// produce sends rate records a second until enough is true.
func (w workload) produce(ctx context.Context, topic string, rate int, p *progress, enough func() bool) error {
	client, err := newClient(kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.UnknownTopicRetries(-1), kgo.ProducerLinger(2*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	offsets := make([]int64, w.partitions)
	for began, n := time.Now(), 0; !enough() && ctx.Err() == nil; p.sent.Store(int64(n)) {
		due := int(time.Since(began).Seconds() * float64(rate))
		if due-n < round {
			sleep(ctx, 50*time.Millisecond)
		}
		var records []*kgo.Record
		for ; n < due && len(records) < round; n++ {
			records = append(records, w.record(n, w.event(n)))
		}
		p.made.Store(int64(n))
		if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
		// The model relies on the input holding each record once, in order.
		for _, r := range records {
			if r.Offset != offsets[r.Partition] {
				return fmt.Errorf("a record went to %s/%d/%d, not to offset %d", topic, r.Partition, r.Offset, offsets[r.Partition])
			}
			offsets[r.Partition]++
		}
	}
	return nil
}
