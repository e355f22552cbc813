package bench;

import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.WindowStore;

/**
 * A log in a window store whose times are rounded down to buckets no shorter than the window. A
 * look-up is then at most two point reads, and the store forgets whole buckets with no tombstones.
 */
final class BucketLog implements Log {
    private final WindowStore<Bytes, byte[]> store;
    private final long window;
    private final long width;

    BucketLog(WindowStore<Bytes, byte[]> store, long window, long width) {
        this.store = store;
        this.window = window;
        this.width = width;
    }

    static StoreBuilder<?> store(String name, long width, boolean onDisk) {
        Duration size = Duration.ofMillis(width);
        Duration retention = Duration.ofMillis(2 * width + Job.GRACE_MS);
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
        if (stored == null && now - window < bucket(now)) {
            stored = store.fetch(key, bucket(now) - width);
        }
        return Times.within(Log.decode(stored), now, window);
    }

    @Override
    public void add(Bytes key, long[] earlier, long now) {
        store.put(key, Log.encode(Times.append(earlier, now)), bucket(now));
    }

    private long bucket(long time) {
        return time - time % width;
    }
}
