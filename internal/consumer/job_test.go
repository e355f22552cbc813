package consumer_test

import (
	"bytes"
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

// patience bounds each wait. Only a failing test waits this long.
const patience = 90 * time.Second

const (
	keyed   = "event: {user: value.u, time: value.t, partitioned_by_user: true}\n"
	rekeyed = "event: {user: value.u, time: value.t}\n"
	dedup   = "stages: [{name: d, dedup: {by: [value.id], window: 1h}}]\n"
)

// origin is when the tests' events happen.
var origin = time.Date(2024, 5, 1, 0, 0, 0, 0, time.UTC)

// job is a group with its input, watched by a client other than ours.
type job struct {
	*testbroker.Broker
	t            *testing.T
	group, input string
	kafka        string // more settings under kafka:
	sent         int
}

func newJob(t *testing.T, broker *testbroker.Broker, partitions int, settings map[string]string) *job {
	return &job{Broker: broker, t: t, group: broker.Name(t), input: broker.CreateTopic(t, partitions, settings)}
}

func (j *job) accepted() string { return j.group + ".accepted" }
func (j *job) rejected() string { return j.group + ".rejected" }
func (j *job) state() string    { return j.group + ".state" }

func event(partition int, user string, id any, at time.Duration) *kgo.Record {
	return &kgo.Record{
		Partition: int32(partition), Key: []byte(user),
		Value: fmt.Appendf(nil, `{"u":%q,"id":"%v","t":%d}`, user, id, origin.Add(at).UnixMilli()),
	}
}

// send writes records to the input, and numbers them in a header.
func (j *job) send(records ...*kgo.Record) {
	j.t.Helper()
	j.Produce(j.t, j.number(records...)...)
}

func (j *job) number(records ...*kgo.Record) []*kgo.Record {
	for _, r := range records {
		r.Topic = j.input
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: "n", Value: fmt.Appendf(nil, "%09d", j.sent)})
		j.sent++
	}
	return records
}

func header(r *kgo.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}

// outputs returns both topics' records in the order they were sent, each exactly once.
func (j *job) outputs() []*kgo.Record {
	j.t.Helper()
	records := j.ReadCommitted(j.t, j.sent, j.accepted(), j.rejected())
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return strings.Compare(header(a, "n"), header(b, "n")) })
	if len(records) != j.sent {
		j.t.Fatalf("%d records came out, and %d went in", len(records), j.sent)
	}
	for i, r := range records {
		if want := fmt.Sprintf("%09d", i); header(r, "n") != want {
			j.t.Fatalf("found record %q in place of %q", header(r, "n"), want)
		}
	}
	return records
}

// verdicts spells each record's as a letter: its reason's first, or "a".
func (j *job) verdicts() string {
	j.t.Helper()
	var letters []byte
	for _, r := range j.outputs() {
		letter := byte('a')
		if r.Topic == j.rejected() {
			letter = header(r, "dedup.reason")[0]
		}
		letters = append(letters, letter)
	}
	return string(letters)
}

func (j *job) expect(want string) {
	j.t.Helper()
	if got := j.verdicts(); got != want {
		at := 0
		for at < min(len(got), len(want)) && got[at] == want[at] {
			at++
		}
		j.t.Fatalf("from record %d on, the verdicts are %.60s, want %.60s", at, got[at:], want[at:])
	}
}

// instance is a running consumer.
type instance struct {
	*consumer.Consumer
	t      *testing.T
	cancel context.CancelFunc
	done   chan struct{}
	err    error

	mu  sync.Mutex
	log bytes.Buffer
}

// configuration completes the settings with where the job runs.
func (j *job) configuration(settings string) []byte {
	return fmt.Appendf(nil, "group: %s\nkafka: {brokers: [%q], %s}\ntopics: {input: %s}\n%s", j.group, strings.Join(j.Addrs, ","), j.kafka, j.input, settings)
}

func (j *job) start(settings string) *instance {
	j.t.Helper()
	cfg, err := config.Parse("test.yaml", j.configuration(settings), config.ForRun)
	if err != nil {
		j.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	in := &instance{t: j.t, cancel: cancel, done: make(chan struct{})}
	if in.Consumer, err = consumer.New(cfg, slog.New(slog.NewTextHandler(in, nil)), nil); err != nil {
		j.t.Fatal(err)
	}
	go func() {
		defer close(in.done)
		in.err = in.Run(ctx)
	}()
	j.t.Cleanup(func() {
		cancel()
		<-in.done
		if j.t.Failed() {
			j.t.Logf("an instance ended with %v, and logged:\n%s", in.err, in.logged())
		}
	})
	return in
}

// runOnce starts an instance, waits for the verdicts so far and stops it.
func (j *job) runOnce(yaml, want string) *instance {
	j.t.Helper()
	in := j.start(yaml)
	in.waitFor("it is ready", (*consumer.Status).Ready)
	j.expect(want)
	in.stop()
	return in
}

func (in *instance) Write(line []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.log.Write(line)
}

func (in *instance) logged() string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.log.String()
}

func (in *instance) stop() {
	in.t.Helper()
	in.cancel()
	if <-in.done; in.err != nil {
		in.t.Fatalf("Run: %v", in.err)
	}
}

func (in *instance) waitFor(what string, holds func(*consumer.Status) bool) {
	in.t.Helper()
	eventually(in.t, what, func() bool {
		select {
		case <-in.done:
			in.t.Fatalf("the consumer ended with %v before %s", in.err, what)
		default:
		}
		status := in.Status()
		return holds(&status)
	})
}

func (in *instance) waitToHold(partitions int) {
	in.t.Helper()
	in.waitFor(fmt.Sprintf("it holds %d partitions", partitions), func(s *consumer.Status) bool {
		return s.Ready() && len(s.Partitions) == partitions
	})
}

func (in *instance) waitToSay(text string) {
	in.t.Helper()
	in.waitFor("it says "+text, func(*consumer.Status) bool { return strings.Contains(in.logged(), text) })
}

// expectFailure waits for the consumer to stop with a message that has all the phrases.
func (in *instance) expectFailure(phrases ...string) {
	in.t.Helper()
	select {
	case <-in.done:
	case <-time.After(patience):
		in.t.Fatalf("the consumer is still running; want it to stop with %q", phrases)
	}
	for _, phrase := range phrases {
		if in.err == nil || !strings.Contains(in.err.Error(), phrase) {
			in.t.Fatalf("it stopped with %v; want %q in that", in.err, phrase)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// stream returns count events of one user, a step apart, with the IDs from first on.
func stream(partition, first, count int, step time.Duration) []*kgo.Record {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = event(partition, fmt.Sprint("user-", partition), first+i, time.Duration(first+i)*step)
	}
	return records
}
