package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

// The settings of most tests' groups, after their names and brokers.
const (
	twoStages = `stages:
  - {name: retries, dedup: {by: [value.id], window: 1h}}
  - {name: flood, rate_limit: {max: 3, window: 1h, overrides: {vip: 50, probe: unlimited, spammer: 0}}}
`
	inPlace = "event: {user: value.user, partitioned_by_user: true}\n" + twoStages
	rekeyed = "event: {user: value.user}\n" + twoStages
)

// testGroup is a consumer group with its input, for the commands to work on.
type testGroup struct {
	*testbroker.Broker
	t                  *testing.T
	name, input        string
	accepted, rejected string
	kafka              string // more keys under kafka
	path               string // of the configuration
}

func newGroup(t *testing.T, partitions int, settings string) *testGroup {
	t.Helper()
	return newGroupOn(t, testbroker.Start(t), partitions, settings)
}

func newGroupOn(t *testing.T, b *testbroker.Broker, partitions int, settings string) *testGroup {
	t.Helper()
	g := &testGroup{Broker: b, t: t, name: b.Name(t), input: b.CreateTopic(t, partitions, nil)}
	g.accepted, g.rejected = g.name+".accepted", g.name+".rejected"
	g.configure(settings)
	admin := b.Admin(t)
	t.Cleanup(func() { _, _ = admin.DeleteTopics(context.Background(), g.topics()...) })
	return g
}

func (g *testGroup) configure(settings string) {
	g.path = fileWith(g.t, fmt.Sprintf("group: %s\nhttp: off\nkafka: {brokers: [%s], %s}\ntopics: {input: %s}\n%s",
		g.name, strings.Join(g.Addrs, ","), g.kafka, g.input, settings))
}

// topics lists those that exist of the topics named after the group.
func (g *testGroup) topics() []string {
	return slices.DeleteFunc(g.allTopics(), func(name string) bool { return !strings.HasPrefix(name, g.name+".") })
}

func (g *testGroup) allTopics() []string {
	admin := g.Admin(g.t)
	defer admin.Close()
	all, err := admin.ListTopics(context.Background())
	g.must(err)
	return all.Names()
}

func (g *testGroup) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

// do runs a command with the group's settings.
func (g *testGroup) do(command string, args ...string) outcome {
	g.t.Helper()
	return invoke(g.t, "", append([]string{command, "-c", g.path}, args...)...)
}

// says checks the exit status and several phrases, however wide the columns are.
func (o outcome) says(t *testing.T, status int, phrases ...string) {
	t.Helper()
	text := strings.Join(strings.Fields(o.stdout+o.stderr), " ")
	for _, phrase := range phrases {
		if o.status != status || !strings.Contains(text, phrase) {
			t.Fatalf("want status %d and %q; got status %d and:\n%s%s", status, phrase, o.status, o.stdout, o.stderr)
		}
	}
}

func (g *testGroup) event(partition int32, user, id string, at time.Time) *kgo.Record {
	return &kgo.Record{Topic: g.input, Partition: partition, Timestamp: at, Value: fmt.Appendf(nil, `{"user":%q,"id":%q}`, user, id)}
}

// events makes one for each ID, dated now.
func (g *testGroup) events(partition int32, user string, ids ...string) (records []*kgo.Record) {
	for _, id := range ids {
		records = append(records, g.event(partition, user, id, time.Now()))
	}
	return records
}

// instance is the consumer at work.
type instance struct {
	*consumer.Consumer
	group *testGroup
	ended chan struct{}
	err   error
	stop  func()
}

func (g *testGroup) start() *instance {
	g.t.Helper()
	cfg, err := config.Parse(g.path, []byte(contentOf(g.t, g.path)), config.ForRun)
	g.must(err)
	i := &instance{group: g, ended: make(chan struct{})}
	i.Consumer, err = consumer.New(cfg, slog.New(slog.NewTextHandler(g.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})), nil)
	g.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(i.ended)
		i.err = i.Run(ctx)
	}()
	i.stop = sync.OnceFunc(func() {
		cancel()
		<-i.ended
	})
	g.t.Cleanup(i.stop)
	return i
}

// awaitVerdicts waits until this instance has committed so many.
func (i *instance) awaitVerdicts(n int64) *instance {
	i.group.t.Helper()
	eventually(i.group.t, fmt.Sprint(n, " verdicts"), func() bool {
		select {
		case <-i.ended:
			i.group.t.Fatalf("the consumer stopped: %v", i.err)
		default:
		}
		status := i.Status()
		return status.Ready() && status.Tally.Total() >= n
	})
	return i
}

// judge sends records and runs the consumer just until they have their verdicts.
func (g *testGroup) judge(records ...*kgo.Record) {
	g.t.Helper()
	g.Produce(g.t, records...)
	g.start().awaitVerdicts(int64(len(records))).stop()
}

// read returns a topic's committed records, and fails unless there are just n.
func (g *testGroup) read(topic string, n int) []*kgo.Record {
	g.t.Helper()
	records := g.ReadCommitted(g.t, n, topic)
	if len(records) != n {
		g.t.Fatalf("%s holds %d records, want %d", topic, len(records), n)
	}
	return records
}

// recreate deletes a topic and makes it anew.
func (g *testGroup) recreate(topic string, partitions int) {
	g.t.Helper()
	g.delete(topic)
	g.CreateNamedTopic(g.t, topic, partitions, nil)
}

func (g *testGroup) delete(topic string) {
	g.t.Helper()
	_, err := g.Admin(g.t).DeleteTopic(g.t.Context(), topic)
	g.must(err)
	eventually(g.t, "the topic to go", func() bool { return !slices.Contains(g.allTopics(), topic) })
}

// firstOffset is where a topic's partition 0 begins.
func (g *testGroup) firstOffset(topic string) int64 {
	g.t.Helper()
	starts, err := g.Admin(g.t).ListStartOffsets(g.t.Context(), topic)
	g.must(err)
	return starts[topic][0].Offset
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// bothWays runs a test without and with re-keying.
func bothWays(t *testing.T, test func(t *testing.T, settings string)) {
	t.Parallel()
	for name, settings := range map[string]string{"in place": inPlace, "re-keyed": rekeyed} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, settings)
		})
	}
}
