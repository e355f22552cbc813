// Package eventtime reads an event's time as Unix nanoseconds. It never goes
// through a float, since a rounding error would move a window's boundary.
package eventtime

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// The years 1678 to 2261 are the whole ones that int64 nanoseconds can hold.
const (
	minSeconds = -9214560000 // 1678-01-01, inclusive
	maxSeconds = 9214646400  // 2262-01-01, exclusive
)

// No error quotes its input, so that the caller decides how to show it and a
// stream of bad times allocates nothing.
var (
	errNotTime   = errors.New("not an RFC 3339 time or an epoch number")
	errNotNumber = errors.New("not an epoch number")
	errNoSuchDay = errors.New("not a date and time that exists")
	errRange     = errors.New("outside the years 1678 to 2261")
	errLayout    = errors.New("not in the layout of time_format")
	errZoneName  = errors.New("in a time zone whose name does not tell its offset")
)

// Format says how times are written. The zero value accepts RFC 3339 and its
// common variants, and epoch numbers whose unit follows from their size.
type Format struct {
	name string
	unit unit // zero with a name: the name is a Go layout
}

var unitNames = map[string]unit{"unix": seconds, "unix_ms": millis, "unix_us": micros, "unix_ns": nanos}

// ParseFormat accepts "", unix, unix_ms, unix_us, unix_ns or a Go layout.
func ParseFormat(name string) (Format, error) {
	if u, ok := unitNames[name]; ok || name == "" {
		return Format{name: name, unit: u}, nil
	}
	// Go takes any text for a layout, so see whether a date survives it.
	probe := time.Date(2017, 11, 23, 0, 0, 0, 0, time.UTC)
	if back, err := time.Parse(name, probe.Format(name)); err != nil || !back.Equal(probe) {
		return Format{}, fmt.Errorf(
			`%q is not unix, unix_ms, unix_us, unix_ns or a Go layout with a whole date, such as "02/Jan/2006:15:04:05 -0700"`, name)
	}
	return Format{name: name}, nil
}

// String returns the name that ParseFormat was given.
func (f Format) String() string { return f.name }

// Parse reads one time. An error's text completes the phrase "the time is ...".
func (f Format) Parse(text []byte) (unixNanos int64, err error) {
	switch {
	case f.unit != bySize:
		return parseEpoch(text, f.unit, errNotNumber)
	case f.name != "":
		return parseLayout(text, f.name)
	case len(text) >= dateTimeLen && text[4] == '-' && text[7] == '-':
		return parseDateTime(text)
	}
	return parseEpoch(text, bySize, errNotTime)
}

// FromUnits converts a count of units since 1970. The unit must be positive.
func FromUnits(count int64, unit time.Duration) (unixNanos int64, err error) {
	const low, high = minSeconds * 1e9, maxSeconds * 1e9
	// The float only rules out an overflow; the exact test follows.
	if rough := float64(count) * float64(unit); rough < -9.22e18 || rough > 9.22e18 {
		return 0, errRange
	}
	if unixNanos = count * int64(unit); unixNanos < low || unixNanos >= high {
		return 0, errRange
	}
	return unixNanos, nil
}

// FromSeconds converts whole seconds since 1970 and the nanoseconds after them.
func FromSeconds(sec, nsec int64) (unixNanos int64, err error) {
	if sec < minSeconds || sec >= maxSeconds || nsec < 0 || nsec >= 1e9 {
		return 0, errRange
	}
	return sec*1e9 + nsec, nil
}

func parseLayout(text []byte, layout string) (int64, error) {
	// Naming UTC keeps the machine's own zone out of the verdicts.
	t, err := time.ParseInLocation(layout, string(text), time.UTC)
	if err != nil {
		return 0, errLayout
	}
	// Go reads an abbreviation such as PST as if it were UTC.
	if zone, _ := t.Zone(); zone != "UTC" && zone != "GMT" && !strings.Contains(layout, "-07") && !strings.Contains(layout, "Z07") {
		return 0, errZoneName
	}
	return FromSeconds(t.Unix(), int64(t.Nanosecond()))
}
