package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.processor.api.RecordMetadata;

/** Judges one partition's records: first for repeats, then against the limit. */
final class Judge implements Processor<byte[], byte[], byte[], byte[]> {
    private final Job job;
    private final Fields fields;
    private ProcessorContext<byte[], byte[]> context;
    private Log seen;
    private Log sent;

    Judge(Job job) {
        this.job = job;
        this.fields = new Fields(job);
    }

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
        this.context = context;
        seen = log("seen", job.dedupWindow);
        sent = log("sent", job.limitWindow);
    }

    private Log log(String name, long window) {
        if (job.text("store").equals("hash")) {
            return new HashLog(context.getStateStore(name), window, job.dedupWindow + Job.GRACE_MS);
        }
        return new BucketLog(context.getStateStore(name), window, job.number("bucket.ms"));
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        if (accept(record)) {
            context.forward(record, "accepted");
            return;
        }
        RecordMetadata source = context.recordMetadata().orElseThrow();
        Reject.source(record.headers(), source.topic(), source.partition(), source.offset());
        context.forward(record, "rejected");
    }

    private boolean accept(Record<byte[], byte[]> record) {
        if (!fields.read(record.key(), record.value(), record.headers(), record.timestamp())) {
            Reject.invalid(record.headers());
            return false;
        }
        long now = fields.time;
        Bytes id = Bytes.wrap((fields.user + '\0' + fields.id).getBytes(UTF_8));
        long[] copies = seen.within(id, now);
        if (copies.length > 0) {
            Reject.duplicate(record.headers(), copies[0]);
            return false;
        }
        Bytes user = Bytes.wrap(fields.user.getBytes(UTF_8));
        long[] recent = sent.within(user, now);
        if (recent.length >= job.limitMax) {
            Reject.rateLimited(record.headers(), job, recent[0], now);
            return false;
        }
        seen.add(id, copies, now);
        sent.add(user, recent, now);
        return true;
    }
}
