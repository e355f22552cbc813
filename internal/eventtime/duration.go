package eventtime

import (
	"fmt"
	"strings"
	"time"
)

// FormatDuration writes a duration as the configuration would: 1h, not 1h0m0s.
func FormatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	if d > day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// CeilMillis rounds a wait up to milliseconds, since a retry any sooner would be dropped again.
func CeilMillis(wait time.Duration) int64 {
	return wait.Milliseconds() + int64(min(wait%time.Millisecond, 1))
}
