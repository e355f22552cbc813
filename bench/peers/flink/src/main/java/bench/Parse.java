package bench;

import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Reads the fields inside the source, so that each partition has its own watermark. */
final class Parse implements KafkaRecordDeserializationSchema<Event> {
    private static final long serialVersionUID = 1;

    private final Job job;
    private transient Fields fields;

    Parse(Job job) {
        this.job = job;
    }

    @Override
    public void open(DeserializationSchema.InitializationContext context) {
        fields = new Fields(job);
    }

    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Event> out) {
        Event event = new Event();
        event.record = record;
        event.valid = fields.read(record.key(), record.value(), record.headers(), record.timestamp());
        if (event.valid) {
            event.user = fields.user;
            event.id = fields.id;
            event.time = fields.time;
        }
        out.collect(event);
    }

    @Override
    public TypeInformation<Event> getProducedType() {
        return TypeInformation.of(Event.class);
    }
}
