package bench;

import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceBuilder;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** The job in Flink's DataStream API, exactly-once, as one operator chain with heap state. */
public final class FlinkPeer {
    private FlinkPeer() {}

    public static void main(String[] args) throws Exception {
        Job job = new Job(args);
        StreamExecutionEnvironment flink =
                StreamExecutionEnvironment.createLocalEnvironment(job.number("threads"), config(job));
        WatermarkStrategy<Event> watermarks = WatermarkStrategy
                .<Event>forBoundedOutOfOrderness(Duration.ofMillis(Job.GRACE_MS))
                .withTimestampAssigner((event, timestamp) -> event.time);
        DataStream<Event> events = flink.fromSource(source(job), watermarks, "input").map(new KeepLocal());
        DataStreamUtils.reinterpretAsKeyedStream(events, event -> event.user, Types.STRING)
                .process(new Judge(job))
                .sinkTo(sink(job));
        flink.execute(job.text("group"));
        Thread.currentThread().join(); // the harness still has to read this process's figures
    }

    private static Configuration config(Job job) {
        Configuration config = new Configuration();
        config.setString("execution.runtime-mode", "STREAMING");
        config.setString("state.backend.type", "hashmap");
        config.setString("pipeline.object-reuse", "true");
        config.setString("restart-strategy.type", "none");
        config.setString("execution.checkpointing.mode", "EXACTLY_ONCE");
        config.setString("execution.checkpointing.interval", job.text("commit.ms") + " ms");
        config.setString("execution.checkpointing.dir", "file://" + job.text("dir"));
        config.setString("rest.bind-port", "0");
        for (String name : new String[] {
            "rest.address", "rest.bind-address", "jobmanager.rpc.address",
            "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host",
        }) {
            config.setString(name, "127.0.0.1");
        }
        job.section("flink.").forEach((name, value) -> config.setString((String) name, (String) value));
        return config;
    }

    private static KafkaSource<Event> source(Job job) {
        KafkaSourceBuilder<Event> source = KafkaSource.<Event>builder()
                .setBootstrapServers(job.text("brokers"))
                .setGroupId(job.text("group"))
                .setTopics(job.text("input"))
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setDeserializer(new Parse(job))
                .setProperty("isolation.level", "read_committed")
                .setProperty("register.consumer.metrics", "false")
                .setProperties(job.section("consumer."));
        if (Boolean.parseBoolean(job.text("backlog"))) {
            // The end of the input then brings on a checkpoint, so nobody waits out a long interval.
            source.setBounded(OffsetsInitializer.latest());
        }
        return source.build();
    }

    private static KafkaSink<Event> sink(Job job) {
        return KafkaSink.<Event>builder()
                .setBootstrapServers(job.text("brokers"))
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(job.text("group"))
                .setTransactionNamingStrategy(TransactionNamingStrategy.valueOf(job.text("naming")))
                .setProperty("register.producer.metrics", "false")
                .setKafkaProducerConfig(job.section("producer."))
                .setRecordSerializer(new Route(job))
                .build();
    }
}
