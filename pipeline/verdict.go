package pipeline

import "time"

// Reason is what became of a record.
type Reason uint8

// The reasons.
const (
	Accepted Reason = iota
	Duplicate
	RateLimited
	Invalid
	Unwritable
)

// String returns the reason as the dedup.reason header spells it.
func (r Reason) String() string {
	switch r {
	case Accepted:
		return "accepted"
	case Duplicate:
		return "duplicate"
	case RateLimited:
		return "rate_limited"
	case Invalid:
		return "invalid"
	case Unwritable:
		return "unwritable"
	}
	return "unknown"
}

// Verdict is the judgement on one record.
type Verdict struct {
	Reason     Reason
	Invalid    bool          // also true when Config.AcceptInvalid lets the record through
	Late       bool          // more than Config.Grace behind the partition's clock
	Stage      int           // the stage that dropped the record, or -1
	Shadow     uint64        // on accepted records, a bit for each shadow stage that would have dropped it
	RetryAfter time.Duration // how much later a rate-limited record would have passed; negative for never
	Time       int64         // the event's time in Unix nanoseconds, if it has one
}
