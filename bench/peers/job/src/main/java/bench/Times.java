package bench;

import java.util.Arrays;

/** The sliding-window log: a key's accepted times, oldest first. The workloads are in time order. */
public final class Times {
    public static final long[] NONE = {};

    private Times() {}

    /** Returns the times that still count at now. */
    public static long[] within(long[] times, long now, long window) {
        int first = 0;
        while (first < times.length && now - times[first] >= window) {
            first++;
        }
        if (first == 0) {
            return times;
        }
        return first == times.length ? NONE : Arrays.copyOfRange(times, first, times.length);
    }

    public static long[] append(long[] times, long time) {
        long[] longer = Arrays.copyOf(times, times.length + 1);
        longer[times.length] = time;
        return longer;
    }
}
