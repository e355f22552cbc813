package bench;

import java.nio.ByteBuffer;
import org.apache.kafka.common.utils.Bytes;

/** One stage's accepted times by key, kept in a state store. */
interface Log {
    /** Returns the key's times that count at now, oldest first. */
    long[] within(Bytes key, long now);

    /** Remembers now. Earlier is what within returned. */
    void add(Bytes key, long[] earlier, long now);

    static byte[] encode(long[] times) {
        ByteBuffer buffer = ByteBuffer.allocate(times.length * Long.BYTES);
        for (long time : times) {
            buffer.putLong(time);
        }
        return buffer.array();
    }

    static long[] decode(byte[] stored) {
        if (stored == null) {
            return Times.NONE;
        }
        ByteBuffer buffer = ByteBuffer.wrap(stored);
        long[] times = new long[stored.length / Long.BYTES];
        for (int i = 0; i < times.length; i++) {
            times[i] = buffer.getLong();
        }
        return times;
    }
}
