package bench;

import java.util.List;
import java.util.Optional;
import org.apache.flink.connector.kafka.lineage.DefaultKafkaDatasetFacet;
import org.apache.flink.connector.kafka.lineage.DefaultKafkaDatasetIdentifier;
import org.apache.flink.connector.kafka.lineage.KafkaDatasetFacet;
import org.apache.flink.connector.kafka.lineage.KafkaDatasetFacetProvider;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Picks each record's topic, so that both outputs share one producer and one transaction. */
final class Route implements KafkaRecordSerializationSchema<Event>, KafkaDatasetFacetProvider {
    private static final long serialVersionUID = 1;

    private final String accepted;
    private final String rejected;

    Route(Job job) {
        accepted = job.text("accepted");
        rejected = job.text("rejected");
    }

    @Override
    public ProducerRecord<byte[], byte[]> serialize(Event event, KafkaSinkContext context, Long eventTime) {
        return new ProducerRecord<>(
                event.accepted ? accepted : rejected,
                event.record.partition(),
                event.record.timestamp(),
                event.record.key(),
                event.record.value(),
                event.record.headers());
    }

    /** The sink needs the topics' names before it will reuse transactional IDs. */
    @Override
    public Optional<KafkaDatasetFacet> getKafkaDatasetFacet() {
        return Optional.of(new DefaultKafkaDatasetFacet(DefaultKafkaDatasetIdentifier.ofTopics(List.of(accepted, rejected))));
    }
}
