package bench;

import org.apache.kafka.clients.consumer.ConsumerRecord;

/** A record on its way down the operator chain, which passes it by reference. */
public final class Event {
    public ConsumerRecord<byte[], byte[]> record;
    public boolean valid;
    public boolean accepted;
    public String user = "";
    public String id;
    public long time;
}
