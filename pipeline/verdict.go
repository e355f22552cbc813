package pipeline

import (
	"math/bits"
	"strconv"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
)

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

	evidence int64 // the time of a duplicate's copy, or the limit that was reached
	cause    error // why the record is invalid
}

// AppendDetail appends one sentence that says why a record is a duplicate,
// rate-limited or invalid. For other verdicts it appends nothing.
func (p *Pipeline) AppendDetail(dst []byte, v *Verdict) []byte {
	switch {
	case v.cause != nil:
		return append(dst, v.cause.Error()...)
	case v.Reason == Duplicate:
		dst = append(dst, "a copy dated "...)
		dst = time.Unix(0, v.evidence).UTC().AppendFormat(dst, time.RFC3339Nano)
	case v.Reason == RateLimited && v.evidence == 0:
		return append(dst, "the limit is 0, which blocks every record"...)
	case v.Reason == RateLimited:
		dst = strconv.AppendInt(append(dst, "the limit of "...), v.evidence, 10)
	default:
		return dst
	}
	return append(dst, p.stages[v.Stage].detail...)
}

// AppendShadow appends the names of the stages in Verdict.Shadow, separated by commas.
func (p *Pipeline) AppendShadow(dst []byte, shadow uint64) []byte {
	for ; shadow != 0; shadow &= shadow - 1 {
		dst = append(dst, p.stages[bits.TrailingZeros64(shadow)].Name...)
		if shadow&(shadow-1) != 0 {
			dst = append(dst, ',')
		}
	}
	return dst
}

// detailEnding returns the part of a stage's detail that is the same for every record.
func detailEnding(s Stage) string {
	window := eventtime.FormatDuration(s.Window)
	switch {
	case s.Kind == RateLimit:
		return " per " + window + " was reached"
	case s.Refresh:
		return " was already seen, less than " + window + " apart"
	}
	return " was already accepted, less than " + window + " apart"
}
