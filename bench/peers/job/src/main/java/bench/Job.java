package bench;

import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;

/** The job as the harness describes it, in name=value arguments. A later value replaces an earlier one. */
public final class Job implements Serializable {
    private static final long serialVersionUID = 1;

    /** How long a record is remembered past its window. */
    public static final long GRACE_MS = 120_000;

    private final HashMap<String, String> settings = new HashMap<>();

    public final long dedupWindow;
    public final long limitWindow;
    public final int limitMax;

    public Job(String[] args) {
        for (String arg : args) {
            String[] pair = arg.split("=", 2);
            settings.put(pair[0], pair[1]);
        }
        dedupWindow = number("dedup.window.ms");
        limitWindow = number("limit.window.ms");
        limitMax = number("limit.max");
    }

    public String text(String name) {
        String value = settings.get(name);
        if (value == null) {
            throw new IllegalArgumentException("missing argument " + name);
        }
        return value;
    }

    public int number(String name) {
        return Integer.parseInt(text(name));
    }

    /** Returns the settings whose names start with prefix, without it. */
    public Properties section(String prefix) {
        Properties section = new Properties();
        for (Map.Entry<String, String> setting : settings.entrySet()) {
            if (setting.getKey().startsWith(prefix)) {
                section.put(setting.getKey().substring(prefix.length()), setting.getValue());
            }
        }
        return section;
    }
}
