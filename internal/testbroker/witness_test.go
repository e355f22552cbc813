package testbroker_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

func values(records []*kgo.Record) (all []string) {
	for _, r := range records {
		all = append(all, string(r.Value))
	}
	slices.Sort(all)
	return all
}

func TestReadCommittedShowsExtrasAndHidesAborted(t *testing.T) {
	broker := testbroker.Start(t)
	topic, empty := broker.CreateTopic(t, 3, nil), broker.CreateTopic(t, 1, map[string]string{"retention.ms": "-1"})
	broker.Produce(t, &kgo.Record{Topic: topic, Partition: 2, Value: []byte("plain")})

	producer := broker.Client(t, kgo.TransactionalID(broker.Name(t)))
	for _, transaction := range []struct {
		value string
		end   kgo.TransactionEndTry
	}{{"committed", kgo.TryCommit}, {"aborted", kgo.TryAbort}} {
		if err := producer.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		if err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(transaction.value)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
		if err := producer.EndTransaction(t.Context(), transaction.end); err != nil {
			t.Fatal(err)
		}
	}

	got := values(broker.ReadCommitted(t, 0, topic, empty))
	if want := []string{"committed", "plain"}; !slices.Equal(got, want) {
		t.Errorf("read %q, want %q", got, want)
	}
}

func TestReadCommittedWaitsForTheTopic(t *testing.T) {
	broker := testbroker.Start(t)
	topic := broker.Name(t)
	admin, producer := broker.Admin(t), broker.Client(t, kgo.UnknownTopicRetries(-1))
	written := make(chan error, 1)
	time.AfterFunc(200*time.Millisecond, func() {
		_, err := admin.CreateTopic(t.Context(), 1, -1, nil, topic)
		if err == nil {
			err = producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("late")}).FirstErr()
		}
		written <- err
	})

	if got := values(broker.ReadCommitted(t, 1, topic)); !slices.Equal(got, []string{"late"}) {
		t.Errorf("read %q, want the late record", got)
	}
	if err := <-written; err != nil {
		t.Error(err)
	}
}
