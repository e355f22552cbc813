package pipeline

import (
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

// Record is one event.
type Record = record.Record

// MaxStages is the most stages that a pipeline can have.
const MaxStages = 64

// Config says how to read a record and which rules to hold it to.
type Config struct {
	User, Time             selector.Selector
	TimeFormat             eventtime.Format
	KeyFormat, ValueFormat selector.Format // nil means JSON

	AcceptInvalid   bool // pass invalid records on instead of rejecting them
	JudgeTombstones bool // treat a null value like any other

	// Rekeyed says that records come through the re-key topic. A tombstone
	// without a readable user is then invalid, and Partition.Follow sets the clock.
	Rekeyed bool

	// Grace is how far behind the clock a record may be and still be judged exactly.
	Grace time.Duration
	// KeepAll forgets nothing. Late records are still counted.
	KeepAll bool

	Stages []Stage
}

// Kind is what a stage does.
type Kind uint8

// The kinds of stage.
const (
	Dedup Kind = iota
	RateLimit
	CountUnique
)

// String returns the kind's name in the configuration file.
func (k Kind) String() string {
	switch k {
	case Dedup:
		return "dedup"
	case RateLimit:
		return "rate_limit"
	case CountUnique:
		return "count_unique"
	}
	return "unknown"
}

// Unlimited is the override that exempts a user from a stage.
const Unlimited = -1

// Condition holds when the field has one of the values.
type Condition struct {
	Field  selector.Selector
	Values []string
}

// Stage is one rule. Its key is the user plus the By selectors.
type Stage struct {
	Name   string
	Kind   Kind
	Window time.Duration
	By     []selector.Selector

	Max       int            // RateLimit: accepted records per key and window
	Overrides map[string]int // another Max, or Unlimited, for these users

	Refresh bool // Dedup: each repeat restarts the window
	Counter bool // RateLimit: approximate with two counters per key
	Shadow  bool // mark records instead of dropping them

	// The stage applies where all of When hold, unless all of Unless do.
	When, Unless []Condition
}
