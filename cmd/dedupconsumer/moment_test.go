package main

import (
	"strings"
	"testing"
	"time"
)

func TestMoment(t *testing.T) {
	day := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Time{
		"2026-03-01": day, "2026-03-01 00:00:00": day, "2026-03-01T01:00:00+01:00": day, "1772323200": day, "1772323200000": day,
		"90m": time.Now().Add(-90 * time.Minute), "2d": time.Now().Add(-48 * time.Hour),
	} {
		var got moment
		if err := got.Set(text); err != nil || got.Sub(want).Abs() > time.Minute {
			t.Errorf("%s is %v (%v), want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "0", "30", "20260301", "-2h", "0s", "yesterday"} {
		if got := new(moment); got.Set(text) == nil {
			t.Errorf("%q was taken for %v", text, got)
		}
	}
}

// None of these gets as far as the broker.
func TestWrongUsageOfCommands(t *testing.T) {
	path := fileWith(t, "kafka: {brokers: [kafka.invalid:9092]}\ntopics: {input: events}\n"+inPlace)
	for line, want := range map[string]string{
		"reset":                         "--to earliest",
		"reset --to soon":               "not earliest, latest or a time",
		"redrive --reason duplicates":   "not one of duplicate,",
		"redrive --stage=":              "must not be empty",
		"redrive --user-id=":            "must not be empty",
		"redrive --since=":              "write a time",
		"redrive --since 1h --until 2h": "before --until",
		"redrive --all --stage flood":   "cannot be combined",
		"redrive --user bob":            "--user-id",
		"explain":                       "name one user",
		"explain ada --scan 0":          "at least 1",
	} {
		invoke(t, "", append(strings.Fields(line), "-c", path)...).expect(t, exitUsage, want)
	}
	invoke(t, "", "demo", "--duration", "-1s").expect(t, exitUsage, "negative")
}
