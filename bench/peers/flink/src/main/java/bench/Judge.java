package bench;

import java.util.Iterator;
import java.util.Map;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.kafka.common.header.Headers;

/**
 * Judges one user's records: first for repeats, then against the limit. State TTL follows the wall
 * clock, so forgetting takes an event-time timer: one for each user, at most once a window.
 */
final class Judge extends KeyedProcessFunction<String, Event, Event> {
    private static final long serialVersionUID = 1;

    private final Job job;
    private transient MapState<String, Long> seen;
    private transient ValueState<long[]> sent;

    Judge(Job job) {
        this.job = job;
    }

    @Override
    public void open(OpenContext context) {
        seen = getRuntimeContext().getMapState(new MapStateDescriptor<>("seen", Types.STRING, Types.LONG));
        sent = getRuntimeContext()
                .getState(new ValueStateDescriptor<>("sent", PrimitiveArrayTypeInfo.LONG_PRIMITIVE_ARRAY_TYPE_INFO));
    }

    @Override
    public void processElement(Event event, Context context, Collector<Event> out) throws Exception {
        event.accepted = accept(event, context);
        if (!event.accepted) {
            Reject.source(event.record.headers(), event.record.topic(), event.record.partition(), event.record.offset());
        }
        out.collect(event);
    }

    private boolean accept(Event event, Context context) throws Exception {
        Headers headers = event.record.headers();
        if (!event.valid) {
            Reject.invalid(headers);
            return false;
        }
        Long first = seen.get(event.id);
        if (first != null && event.time - first < job.dedupWindow) {
            Reject.duplicate(headers, first);
            return false;
        }
        long[] stored = sent.value();
        long[] recent = stored == null ? Times.NONE : Times.within(stored, event.time, job.limitWindow);
        if (recent.length >= job.limitMax) {
            Reject.rateLimited(headers, job, recent[0], event.time);
            return false;
        }
        if (stored == null) {
            context.timerService().registerEventTimeTimer(event.time + job.dedupWindow);
        }
        seen.put(event.id, event.time);
        sent.update(Times.append(recent, event.time));
        return true;
    }

    /** The dedup window is the longer one, so a user with no IDs left has no times that count either. */
    @Override
    public void onTimer(long now, OnTimerContext context, Collector<Event> out) throws Exception {
        boolean idle = true;
        for (Iterator<Map.Entry<String, Long>> ids = seen.iterator(); ids.hasNext(); ) {
            if (now - ids.next().getValue() >= job.dedupWindow) {
                ids.remove();
            } else {
                idle = false;
            }
        }
        if (idle) {
            seen.clear();
            sent.clear();
        } else {
            context.timerService().registerEventTimeTimer(now + job.dedupWindow);
        }
    }
}
