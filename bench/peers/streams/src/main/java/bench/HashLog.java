package bench;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/** A log in Kafka Streams' only hash-based store, with a queue that says what to forget next. */
final class HashLog implements Log {
    /** More keys than a partition holds in any workload, so the store itself evicts none. */
    private static final int CAPACITY = 1_000_000;

    private record Arrival(Bytes key, long time) {}

    private final KeyValueStore<Bytes, byte[]> store;
    private final long window;
    private final ArrayDeque<Arrival> arrivals;

    HashLog(KeyValueStore<Bytes, byte[]> store, long window) {
        this.store = store;
        this.window = window;
        List<Arrival> restored = new ArrayList<>();
        try (KeyValueIterator<Bytes, byte[]> all = store.all()) {
            all.forEachRemaining(entry -> restored.add(new Arrival(entry.key, newest(entry.value))));
        }
        restored.sort(Comparator.comparingLong(Arrival::time));
        arrivals = new ArrayDeque<>(restored);
    }

    static StoreBuilder<?> store(String name) {
        return Stores.keyValueStoreBuilder(Stores.lruMap(name, CAPACITY), Serdes.Bytes(), Serdes.ByteArray());
    }

    @Override
    public long[] within(Bytes key, long now) {
        return Times.within(Log.decode(store.get(key)), now, window);
    }

    @Override
    public void add(Bytes key, long[] earlier, long now) {
        store.put(key, Log.encode(Times.append(earlier, now)));
        arrivals.add(new Arrival(key, now));
        while (arrivals.peek().time < now - window - Job.GRACE_MS) {
            Arrival oldest = arrivals.poll();
            byte[] stored = store.get(oldest.key);
            if (stored != null && newest(stored) == oldest.time) {
                store.delete(oldest.key);
            }
        }
    }

    private static long newest(byte[] stored) {
        long[] times = Log.decode(stored);
        return times[times.length - 1];
    }
}
