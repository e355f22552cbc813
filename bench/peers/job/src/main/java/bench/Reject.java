package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Instant;
import org.apache.kafka.common.header.Headers;

/** Adds the headers that say why a record was rejected. */
public final class Reject {
    private Reject() {}

    public static void invalid(Headers headers) {
        add(headers, "dedup.reason", "invalid");
        add(headers, "dedup.detail", "the user, the ID or the time is unreadable");
    }

    public static void duplicate(Headers headers, long first) {
        add(headers, "dedup.reason", "duplicate");
        add(headers, "dedup.stage", "retries");
        add(headers, "dedup.detail", "first seen at " + Instant.ofEpochMilli(first));
    }

    public static void rateLimited(Headers headers, Job job, long oldest, long now) {
        add(headers, "dedup.reason", "rate_limited");
        add(headers, "dedup.stage", "flood");
        add(headers, "dedup.detail", "over " + job.limitMax + " per " + job.limitWindow + " ms");
        add(headers, "dedup.retry_after_ms", Long.toString(oldest + job.limitWindow - now));
    }

    public static void source(Headers headers, String topic, int partition, long offset) {
        add(headers, "dedup.source", topic + "/" + partition + "/" + offset);
    }

    private static void add(Headers headers, String name, String value) {
        headers.add(name, value.getBytes(UTF_8));
    }
}
