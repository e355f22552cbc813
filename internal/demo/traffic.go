package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	userPrefix = "user-"
	flooder    = "flooder"
	users      = 2000 // so many that none comes near the limit

	// What one round of traffic holds.
	ordinaryPerRound = 20
	retriesPerRound  = 2
	floodPerRound    = 5
	roundsPerBroken  = 20
)

// sent counts the generated events by what they are meant to show.
type sent struct{ ordinary, retries, flood, broken int64 }

func (s sent) total() int64 { return s.ordinary + s.retries + s.flood + s.broken }

// traffic plays the producers, with a client that has nothing in common with the consumer's.
type traffic struct {
	client *kgo.Client
	rounds int
	lastID int
	sent   sent
}

func newTraffic(broker string) (*traffic, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic(input), kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	return &traffic{client: client}, err
}

func (t *traffic) close() { t.client.Close() }

// generated reports whether a user is one of the traffic's, and not a visitor's.
func generated(user string) bool { return user == flooder || strings.HasPrefix(user, userPrefix) }

// send produces one round.
func (t *traffic) send(ctx context.Context) error {
	var records []*kgo.Record
	add := func(value []byte, count *int64) {
		records = append(records, kgo.SliceRecord(value))
		*count++
	}
	for range ordinaryPerRound {
		add(t.event(anyUser(), "click"), &t.sent.ordinary)
	}
	for range retriesPerRound {
		add(records[rand.N(ordinaryPerRound)].Value, &t.sent.retries)
	}
	for range floodPerRound {
		add(t.event(flooder, "comment"), &t.sent.flood)
	}
	if t.rounds%roundsPerBroken == 0 {
		add(fmt.Appendf(nil, `{"userId":%q,"type":"click"}`, anyUser()), &t.sent.broken)
	}
	t.rounds++
	return t.client.ProduceSync(ctx, records...).FirstErr()
}

func anyUser() string { return fmt.Sprint(userPrefix, rand.N(users)) }

func (t *traffic) event(user, kind string) []byte {
	t.lastID++
	return fmt.Appendf(nil, `{"userId":%q,"id":"e%d","type":%q}`, user, t.lastID, kind)
}
