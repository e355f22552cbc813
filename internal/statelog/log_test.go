package statelog

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"flag"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

var newSample = flag.Bool("new-sample", false, "write the sample for a new format version")

// sampleRules has every kind of state, each for a user of its own.
const sampleRules = `
event: {user: value.u, time: value.t}
grace: 2m
stages:
  - {name: dedup, dedup: {by: [value.id], window: 1h}, when: {value.u: [dedup]}}
  - {name: log, rate_limit: {max: 2, window: 1h}, when: {value.u: [log]}}
  - {name: counter, rate_limit: {max: 2, window: 1h, algorithm: counter}, when: {value.u: [counter]}}
  - {name: unique, count_unique: {window: 1h}}
`

var sampleCovers = Checkpoint{Next: 6, TopicID: [16]byte{1, 2, 3}, Partitions: 4, Born: 3, Clocks: []int64{1714557600000, 1714557500000}}

func rulesOf(t testing.TB, yaml string) *pipeline.Pipeline {
	cfg, err := config.Parse("rules.yaml", []byte(yaml), config.ForFilter)
	if err != nil {
		t.Fatal(err)
	}
	rules, err := pipeline.New(cfg.Rules)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

// judge returns a letter for the verdict on each "user/id".
func judge(t testing.TB, l *Log, second int, events ...string) (letters string) {
	for _, event := range events {
		user, id, _ := strings.Cut(event, "/")
		records := []pipeline.Record{{Value: fmt.Appendf(nil, `{"u":%q,"id":%q,"t":%d}`, user, id, 1714557600+second)}}
		verdicts := make([]pipeline.Verdict, 1)
		if _, err := l.rules.NewWorker().Judge(l.Windows, records, nil, time.Now(), verdicts); err != nil {
			t.Fatal(err)
		}
		letters += verdicts[0].Reason.String()[:1]
	}
	return letters
}

// topic is a state topic on the embedded broker.
type topic struct {
	*testbroker.Broker
	kafka.Topic
	t        *testing.T
	client   *kafka.Client
	producer *kafka.Producer
	outbox   kafka.Outbox
	writer   *kafka.Writer
}

func newTopic(t *testing.T) *topic {
	s := &topic{Broker: testbroker.Embedded(t), t: t}
	name := s.CreateTopic(t, 1, nil)
	var err error
	s.client, err = kafka.Connect(t.Context(), kafka.Options{Brokers: s.Addrs, ConnectTimeout: time.Minute, RequestTimeout: time.Minute, Log: slog.Default()})
	s.check(err)
	t.Cleanup(s.client.Close)
	described, err := s.client.Describe(t.Context(), name)
	s.check(err)
	s.Topic = described[name]
	s.writer = s.outbox.Writer(kafka.Destination{Topic: s.Topic, MaxBytes: 1 << 20})
	s.producer, err = s.client.NewProducer(t.Context(), name, time.Minute)
	s.check(err)
	return s
}

func (s *topic) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *topic) commit(l *Log, covers Checkpoint) (note Note, floor int64) {
	note = l.Append(s.writer, covers, true)
	written, err := s.producer.Commit(s.t.Context(), kafka.Transaction{Batches: s.outbox.Cut()})
	s.check(err)
	return note, l.Committed(written[l.Partition()])
}

func samplePath(version int) string { return fmt.Sprintf("testdata/v%d.hex", version) }

func writeSample(t *testing.T) {
	s := newTopic(t)
	l := New(s.Topic, 0, rulesOf(t, sampleRules))
	for second := range 2 {
		judge(t, l, second, fmt.Sprint("dedup/", second), "log/", "counter/")
		s.commit(l, sampleCovers)
	}
	file, err := os.OpenFile(samplePath(Version), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) // a stored sample never changes
	s.check(err)
	for _, r := range s.ReadCommitted(t, 2, s.Topic.Name) {
		_, err := fmt.Fprintf(file, "%x\n", r.Value)
		s.check(err)
	}
	s.check(file.Close())
}

func sample(t testing.TB, version int) (entries [][]byte) {
	text, err := os.ReadFile(samplePath(version))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.FieldsSeq(string(text)) {
		entry, err := hex.DecodeString(line)
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, entry)
	}
	return entries
}

func TestTheSampleOfEveryVersionOpensWhole(t *testing.T) {
	if *newSample {
		writeSample(t)
	}
	for version := 1; version <= Version; version++ {
		l := New(kafka.Topic{}, 0, rulesOf(t, sampleRules))
		for offset, entry := range sample(t, version) {
			if err := l.Apply(int64(offset), entry); err != nil {
				t.Fatalf("version %d: %v", version, err)
			}
		}
		if covers, _ := l.Checkpoint(); !reflect.DeepEqual(covers, sampleCovers) {
			t.Errorf("version %d covers %+v", version, covers)
		}
		if unique := l.Windows.Stats(nil)[3].Unique; unique != 3 {
			t.Errorf("version %d has %d unique users", version, unique)
		}
		if got := judge(t, l, 60, "dedup/0", "dedup/1", "dedup/2", "log/", "counter/"); got != "ddarr" {
			t.Errorf("version %d gives the verdicts %s", version, got)
		}
	}
}

func TestTheStoredNoteIsRead(t *testing.T) {
	got := NoteOf(kafka.Offset{Note: "dedupconsumer lineage=ab sequence=2 floor=3 born=4 clock=-5 behind=true seen=6 and=more"})
	if want := (Note{Place{0xab, 2, 3}, 4, -5, true, 6}); got == nil || *got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := NoteOf(kafka.Offset{Note: "another program's"}); got != nil {
		t.Errorf("got %+v from a foreign note", got)
	}
}

func withChecksum(entry []byte) []byte {
	return binary.BigEndian.AppendUint32(slices.Clip(entry), crc32.Checksum(entry, castagnoli))
}

func TestDamageAGapOrANewerVersionIsFatal(t *testing.T) {
	rules, entries := rulesOf(t, sampleRules), sample(t, Version)
	expect := func(phrase string, entries ...[]byte) {
		t.Helper()
		l := New(kafka.Topic{Name: "state"}, 0, rules)
		var err error
		for offset, entry := range entries {
			err = l.Apply(int64(offset), entry)
		}
		if !kafka.IsFatal(err) || !strings.Contains(err.Error(), phrase) || !strings.Contains(err.Error(), "state/0") {
			t.Fatalf("got %v, want a fatal error with %q", err, phrase)
		}
	}
	for i := range entries[0] {
		damaged := bytes.Clone(entries[0])
		damaged[i] ^= 0x10
		expect("damaged", damaged)
		expect("damaged", entries[0][:i])
	}
	expect("entry 1 follows entry 2", entries[1], entries[0])
	expect("newer release", withChecksum(append([]byte(magic), Version+1)))
}

func TestATrickleDoesNotGrowTheLogForEver(t *testing.T) {
	s := newTopic(t)
	rules := rulesOf(t, sampleRules)
	l := New(s.Topic, 0, rules)
	judge(t, l, 0, "dedup/first")
	var note Note
	var floor int64
	for commits := 0; floor == 0; commits++ {
		if commits > 5000 {
			t.Fatal("the log was never rewritten")
		}
		note, floor = s.commit(l, sampleCovers)
	}
	s.check(s.client.Trim(t.Context(), l.Partition(), floor))

	restored := New(s.Topic, 0, rules)
	s.check(restored.CatchUp(t.Context(), s.client, &note, func(float64) error { return nil }))
	if got := judge(t, restored, 1, "dedup/first"); got != "d" {
		t.Errorf("after the rewrite, a repeat gets the verdict %s", got)
	}
}

// FuzzApply adds the checksum itself, so that the fuzzer gets past it.
func FuzzApply(f *testing.F) {
	rules, entries := rulesOf(f, sampleRules), sample(f, Version)
	for _, entry := range entries {
		f.Add(entry[:len(entry)-crc32.Size])
	}
	f.Fuzz(func(t *testing.T, entry []byte) {
		l := New(kafka.Topic{}, 0, rules)
		if err := l.Apply(0, entries[0]); err != nil {
			t.Fatal(err)
		}
		if err := l.Apply(1, withChecksum(entry)); err == nil {
			judge(t, l, 2, "dedup/0", "log/", "counter/")
		} else if !kafka.IsFatal(err) {
			t.Errorf("%v is not fatal", err)
		}
	})
}
