package bench;

import java.nio.ByteBuffer;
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
    /** Over all partitions. It is more keys than a run holds at once, so the store itself evicts none. */
    private static final int CAPACITY = 16_000_000;

    /** A key has one of these however often it is written, which saves work and tombstones. */
    private record Review(Bytes key, long since) {}

    private final KeyValueStore<Bytes, byte[]> store;
    private final long window;
    private final long keep;
    private final ArrayDeque<Review> reviews = new ArrayDeque<>();
    private boolean known; // whether the store had the key that within was last asked about

    HashLog(KeyValueStore<Bytes, byte[]> store, long window, long keep) {
        this.store = store;
        this.window = window;
        this.keep = keep;
        List<Review> restored = new ArrayList<>();
        try (KeyValueIterator<Bytes, byte[]> all = store.all()) {
            all.forEachRemaining(entry -> restored.add(new Review(entry.key, newest(entry.value))));
        }
        restored.sort(Comparator.comparingLong(Review::since));
        reviews.addAll(restored);
    }

    static StoreBuilder<?> store(String name, int partitions) {
        return Stores.keyValueStoreBuilder(
                Stores.lruMap(name, CAPACITY / partitions), Serdes.Bytes(), Serdes.ByteArray());
    }

    @Override
    public long[] within(Bytes key, long now) {
        byte[] stored = store.get(key);
        known = stored != null;
        return Times.within(Log.decode(stored), now, window);
    }

    @Override
    public void add(Bytes key, long[] earlier, long now) {
        store.put(key, Log.encode(Times.append(earlier, now)));
        if (!known) {
            reviews.add(new Review(key, now));
        }
        while (reviews.peek().since < now - keep) {
            Bytes due = reviews.poll().key;
            if (newest(store.get(due)) < now - keep) {
                store.delete(due);
            } else {
                reviews.add(new Review(due, now));
            }
        }
    }

    private static long newest(byte[] stored) {
        return ByteBuffer.wrap(stored).getLong(stored.length - Long.BYTES);
    }
}
