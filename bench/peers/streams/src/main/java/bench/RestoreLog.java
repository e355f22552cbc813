package bench;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.streams.processor.StateRestoreListener;

/** Tells the harness when a restore begins and ends, which leaves out the JVM's start and the rebalance. */
final class RestoreLog implements StateRestoreListener {
    private final Set<TopicPartition> done = ConcurrentHashMap.newKeySet();

    /** The partitions that have restored one of their two stores. */
    private final Set<Integer> halfDone = ConcurrentHashMap.newKeySet();

    @Override
    public void onRestoreStart(TopicPartition partition, String store, long from, long to) {
        System.err.println("msg=assigned changelog=" + partition);
    }

    @Override
    public void onBatchRestored(TopicPartition partition, String store, long offset, long records) {}

    @Override
    public void onRestoreEnd(TopicPartition partition, String store, long records) {
        if (done.add(partition) && !halfDone.add(partition.partition())) {
            System.err.println("msg=restored partition=" + partition.partition());
        }
    }
}
