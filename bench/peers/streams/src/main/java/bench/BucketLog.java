package bench;

import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.WindowStore;

/**
 * A log in a window store whose times are rounded down to whole windows. A look-up is then at most
 * two point reads in place of a range scan, and the store forgets whole buckets with no tombstones.
 */
final class BucketLog implements Log {
    private final WindowStore<Bytes, byte[]> store;
    private final long window;

    BucketLog(WindowStore<Bytes, byte[]> store, long window) {
        this.store = store;
        this.window = window;
    }

    static StoreBuilder<?> store(String name, long window, boolean onDisk) {
        Duration size = Duration.ofMillis(window);
        Duration retention = Duration.ofMillis(2 * window + Job.GRACE_MS);
        return Stores.windowStoreBuilder(
                onDisk
                        ? Stores.persistentWindowStore(name, retention, size, false)
                        : Stores.inMemoryWindowStore(name, retention, size, false),
                Serdes.Bytes(),
                Serdes.ByteArray());
    }

    @Override
    public long[] within(Bytes key, long now) {
        byte[] stored = store.fetch(key, bucket(now));
        if (stored == null) {
            stored = store.fetch(key, bucket(now) - window);
        }
        return Times.within(Log.decode(stored), now, window);
    }

    @Override
    public void add(Bytes key, long[] earlier, long now) {
        store.put(key, Log.encode(Times.append(earlier, now)), bucket(now));
    }

    private long bucket(long time) {
        return time - time % window;
    }
}
