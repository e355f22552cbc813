package window

import "github.com/dedupconsumer/dedupconsumer/internal/rolling"

// Clock reads the time that the bulk of a stream has reached, whatever stray
// times are mixed in. Use it to choose a safe time for Cleanup when events
// carry their own times. The zero value is ready.
type Clock struct{ clock rolling.Clock }

// Observe takes in one event's time and the wall clock's, in Unix nanoseconds.
// After each 512 events it returns their upper quartile. Times past the wall
// clock are left out, unless 4,096 come within one block: the reading is then
// the wall clock.
func (c *Clock) Observe(t, wall int64) (reading int64, closed bool) {
	return c.clock.Observe(t, wall)
}
