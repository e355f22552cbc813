package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

type kind int

const (
	product kind = iota + 1
	peer
	floor // copies everything to the accepted topic
)

// pace is what a contender is tuned for. The product has one setting for both.
type pace int

const (
	batched pace = iota // throughput
	hurried             // latency
)

type contender struct {
	kind     kind
	restores bool // it keeps its state in Kafka
	command  func(*turn) ([]string, error)
}

var contenders = map[string]contender{
	results.Ours:           {product, true, ours()},
	results.OneCore:        {product, false, ours("taskset", "-c", "0")},
	results.StreamsMemory:  {peer, true, java("streams", "StreamsPeer", streams("store=hash"))},
	results.StreamsRocksDB: {peer, true, java("streams", "StreamsPeer", streams("store=rocksdb"))},
	results.Flink:          {peer, false, java("flink", "FlinkPeer", flink)},
	results.FranzCopy:      {floor, false, copier("franz-go")},
	results.KafkaGoCopy:    {floor, false, copier("kafka-go")},
}

// The peers' settings at each pace.
var (
	clients = map[pace]string{
		batched: `producer.batch.size=262144 producer.linger.ms=100 consumer.max.poll.records=10000`,
		hurried: `producer.batch.size=65536 producer.linger.ms=0 consumer.max.poll.records=1000`,
	}
	flink = map[pace]string{
		batched: `threads=2 commit.ms=60000 backlog=true naming=POOLING flink.execution.checkpointing.min-pause=59s`,
		hurried: `threads=1 commit.ms=10 backlog=false naming=POOLING`,
	}
)

const clientsAlways = `producer.buffer.memory=268435456 producer.max.request.size=4194304 producer.send.buffer.bytes=-1
	producer.transaction.timeout.ms=600000 consumer.receive.buffer.bytes=-1`

func streams(store string) map[pace]string {
	return map[pace]string{
		batched: store + ` threads=2 commit.ms=2000`,
		hurried: store + ` threads=1 commit.ms=10 streams.poll.ms=5`,
	}
}

func java(module, class string, settings map[pace]string) func(*turn) ([]string, error) {
	return func(t *turn) ([]string, error) {
		classpath, err := t.bench.classpath(module)
		jvm := []string{
			t.bench.Java, "-Xms" + t.bench.Heap, "-Xmx" + t.bench.Heap, "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages",
			"-XX:NewRatio=1", "-XX:+AlwaysTenure", // what outlives one collection is state
			"-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UseCompactObjectHeaders", // from Java 25
			"-XX:-UseDynamicNumberOfCompilerThreads", // see compilerTime
			"-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + t.dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		}
		w := t.input.Workload
		args := []string{
			"-cp", classpath, "bench." + class,
			"brokers=" + t.bench.broker.addr, "group=" + t.group, "dir=" + t.dir,
			"input=" + t.input.topic, "accepted=" + t.accepted, "rejected=" + t.rejected,
			"field.user=" + w.Rules.User, "field.id=" + w.Rules.ID, "field.time=" + w.Rules.Time,
			fmt.Sprint("envelope=", w.Rules.Envelope), fmt.Sprint("partitions=", w.Partitions),
			fmt.Sprint("dedup.window.ms=", w.Rules.DedupWindow.Milliseconds()),
			fmt.Sprint("limit.window.ms=", w.Rules.LimitWindow.Milliseconds()),
			fmt.Sprint("limit.max=", w.Rules.LimitMax),
			fmt.Sprint("bucket.ms=", bucket(w).Milliseconds()),
			"producer.compression.type=" + w.Codec,
		}
		args = append(args, strings.Fields(clientsAlways+" "+clients[t.pace]+" "+settings[t.pace])...)
		for _, setting := range t.bench.Tuning {
			if strings.HasPrefix(setting, "-") {
				jvm = append(jvm, setting)
			} else {
				args = append(args, setting)
			}
		}
		return append(jvm, args...), err
	}
}

// bucket is how much event time a window store keeps together. Each bucket opens
// a RocksDB of its own, and a repeated file can cover months.
func bucket(w workload.Workload) time.Duration {
	if w.Name == workload.File {
		return 14 * 24 * time.Hour
	}
	return w.Rules.DedupWindow
}

func copier(client string) func(*turn) ([]string, error) {
	return func(t *turn) ([]string, error) {
		self, err := os.Executable()
		commit := map[pace]string{batched: "1s", hurried: "1ms"}[t.pace]
		// These clients allocate for each record, so a roomy heap saves them much CPU.
		return []string{
			"env", "GOGC=800", self, "copy", "-client", client, "-broker", t.bench.broker.addr, "-group", t.group,
			"-from", t.input.topic, "-to", t.accepted, "-codec", t.input.Codec, "-commit", commit,
		}, err
	}
}

func ours(prefix ...string) func(*turn) ([]string, error) {
	return func(t *turn) ([]string, error) {
		config := fmt.Sprintf("group: %s\nkafka: {brokers: [%q]}\ntopics: {input: %s}\nhttp: %q\n",
			t.group, t.bench.broker.addr, t.input.topic, t.bench.metricsAddr())
		event := fmt.Sprint("partitioned_by_user: ", !t.input.Unkeyed)
		if t.input.Encoding != workload.JSON {
			config += fmt.Sprintf("registry: {url: %q}\n", t.serveSchema())
			event += ", format: registry"
		}
		path := filepath.Join(t.dir, "config.yaml")
		err := os.WriteFile(path, []byte(config+rulesYAML(t.input.Rules, event)), 0o644)
		return append(prefix[:len(prefix):len(prefix)], t.bench.Binary, "run", "-c", path), err
	}
}

// dedupStage names the stage that remembers IDs.
const dedupStage = "retries"

// rulesYAML spells the rules as the product's configuration, with further settings under event.
func rulesYAML(r workload.Rules, event string) string {
	field := func(name string) string { return fmt.Sprintf("value[%q]", name) }
	user, id, at := field(r.User), field(r.ID), field(r.Time)
	if r.Envelope {
		user, id, at = "key", "header."+r.ID, "timestamp"
	}
	config := fmt.Sprintf("event: {user: %q, time: %q, %s}\nstages:\n- {name: %s, dedup: {by: [%q], window: %s}}\n",
		user, at, event, dedupStage, id, r.DedupWindow)
	if r.LimitMax > 0 {
		config += fmt.Sprintf("- {name: flood, rate_limit: {max: %d, window: %s}}\n", r.LimitMax, r.LimitWindow)
	}
	return config
}
