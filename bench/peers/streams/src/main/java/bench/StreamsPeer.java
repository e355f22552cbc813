package bench;

import java.util.Properties;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.state.StoreBuilder;

/** The job in Kafka Streams' Processor API, exactly-once, with no repartition topic. */
public final class StreamsPeer {
    private StreamsPeer() {}

    public static void main(String[] args) {
        Job job = new Job(args);
        Topology topology = new Topology()
                .addSource("input", new ByteArrayDeserializer(), new ByteArrayDeserializer(), job.text("input"))
                .addProcessor("judge", () -> new Judge(job), "input")
                .addStateStore(store(job, "seen"), "judge")
                .addStateStore(store(job, "sent"), "judge");
        for (String output : new String[] {"accepted", "rejected"}) {
            topology.addSink(output, job.text(output), new ByteArraySerializer(), new ByteArraySerializer(), "judge");
        }

        KafkaStreams streams = new KafkaStreams(topology, config(job));
        streams.setGlobalStateRestoreListener(new RestoreLog());
        streams.setStateListener((state, before) -> {
            if (state == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        streams.start();
    }

    private static StoreBuilder<?> store(Job job, String name) {
        return switch (job.text("store")) {
            case "hash" -> HashLog.store(name, job.number("partitions"));
            case "memory" -> BucketLog.store(name, job.number("bucket.ms"), false);
            case "rocksdb" -> BucketLog.store(name, job.number("bucket.ms"), true);
            default -> throw new IllegalArgumentException("store is hash, memory or rocksdb");
        };
    }

    private static Properties config(Job job) {
        Properties config = new Properties();
        config.put(StreamsConfig.APPLICATION_ID_CONFIG, job.text("group"));
        config.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, job.text("brokers"));
        config.put(StreamsConfig.STATE_DIR_CONFIG, job.text("dir"));
        config.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
        config.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, job.text("commit.ms"));
        config.put(StreamsConfig.NUM_STREAM_THREADS_CONFIG, job.text("threads"));
        config.put(StreamsConfig.ROCKSDB_CONFIG_SETTER_CLASS_CONFIG, RocksTuning.class);
        // Nearly every key is written once, so the record cache would only add work.
        config.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0);
        // The input is one topic, so there is nothing to wait for.
        config.put(StreamsConfig.MAX_TASK_IDLE_MS_CONFIG, -1);
        config.put("buffered.records.per.partition", 20_000);
        config.put("restore.consumer.max.poll.records", 20_000);
        // A restart then takes its partitions back at once.
        config.put("main.consumer.group.instance.id", "peer");
        job.section("consumer.").forEach((name, value) -> config.put("consumer." + name, value));
        job.section("producer.").forEach((name, value) -> config.put("producer." + name, value));
        config.putAll(job.section("streams."));
        return config;
    }
}
