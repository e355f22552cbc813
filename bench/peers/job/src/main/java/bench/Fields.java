package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDate;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;

/** Picks a record's user, ID and time in one streaming pass. One instance serves one thread. */
public final class Fields {
    private static final JsonFactory JSON = new JsonFactory();
    private static final long NO_TIME = Long.MIN_VALUE;

    private final boolean envelope;
    private final String userField;
    private final String idField;
    private final String timeField;

    public String user;
    public String id;
    public long time;

    public Fields(Job job) {
        envelope = Boolean.parseBoolean(job.text("envelope"));
        // Jackson interns field names, so equals() returns on its first comparison.
        userField = job.text("field.user").intern();
        idField = job.text("field.id").intern();
        timeField = job.text("field.time").intern();
    }

    /** Fills the public fields, and reports whether the record is valid. */
    public boolean read(byte[] key, byte[] value, Headers headers, long timestamp) {
        user = null;
        id = null;
        time = NO_TIME;
        if (envelope) {
            Header header = headers.lastHeader(idField);
            user = key == null ? null : new String(key, UTF_8);
            id = header == null ? null : new String(header.value(), UTF_8);
            time = timestamp;
        } else {
            try {
                parse(value);
            } catch (IOException | DateTimeException malformed) {
                return false;
            }
        }
        return user != null && id != null && time != NO_TIME;
    }

    private void parse(byte[] value) throws IOException {
        try (JsonParser parser = JSON.createParser(value)) {
            if (parser.nextToken() != JsonToken.START_OBJECT) {
                return;
            }
            for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
                parser.nextToken();
                if (name.equals(userField)) {
                    user = parser.getText();
                } else if (name.equals(idField)) {
                    id = parser.getText();
                } else if (name.equals(timeField)) {
                    time = millis(parser.getTextCharacters(), parser.getTextOffset(), parser.getTextLength());
                } else {
                    parser.skipChildren();
                }
            }
        }
    }

    /** Reads the usual spelling by position, since Instant.parse costs as much as the rest of the record. */
    private static long millis(char[] text, int at, int length) {
        if (length != "2006-01-02T15:04:05.000Z".length() || text[at + length - 1] != 'Z') {
            return Instant.parse(new String(text, at, length)).toEpochMilli();
        }
        long days = LocalDate.of(digits(text, at, 4), digits(text, at + 5, 2), digits(text, at + 8, 2)).toEpochDay();
        long minutes = (days * 24 + digits(text, at + 11, 2)) * 60 + digits(text, at + 14, 2);
        return (minutes * 60 + digits(text, at + 17, 2)) * 1000 + digits(text, at + 20, 3);
    }

    private static int digits(char[] text, int at, int count) {
        int number = 0;
        for (int i = at; i < at + count; i++) {
            number = number * 10 + text[i] - '0';
        }
        return number;
    }
}
