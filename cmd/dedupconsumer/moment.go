package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
)

const timeHelp = `A TIME is written like 2026-03-01T09:30:00Z, "2026-03-01 09:30:00" or 2026-03-01
(UTC unless it names a zone), as an epoch number, or as how long ago: 90m, 2d.`

// moment is a flag that takes a time. It is zero until it is given.
type moment struct{ time.Time }

var _ pflag.Value = (*moment)(nil)

func (m *moment) Type() string { return "TIME" }

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Format(time.RFC3339Nano)
}

func (m *moment) Set(text string) error {
	// As epoch seconds, 30 or 20260301 would be in 1970, and so take in everything.
	const leastEpoch = 1e8
	if number, err := strconv.ParseFloat(text, 64); err == nil && number < leastEpoch {
		return errors.New("a number this small is not taken for an epoch; write a date such as 2026-03-01, or a unit such as 30m")
	}
	if ago, err := config.ParseDuration(text); err == nil && ago > 0 {
		m.Time = time.Now().Add(-ago)
	} else if day, err := time.Parse(time.DateOnly, text); err == nil {
		m.Time = day
	} else if nanos, err := (eventtime.Format{}).Parse([]byte(text)); err == nil {
		m.Time = time.Unix(0, nanos)
	} else {
		return errors.New("write a time such as 2026-03-01T09:30:00Z, or how long ago, such as 90m")
	}
	return nil
}
