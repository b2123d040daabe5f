package function

import (
	"time"

	"flightd/internal/value"
)

// Clock applies functions of local times, in whole seconds, to the instants of a zone. For UTC, and for the zero
// clock, it leaves them as they are.
type Clock struct{ value.Zone }

// Shifts reports whether local time may differ from UTC.
func (c Clock) Shifts() bool { return c.Location != nil && c.Location != time.UTC }

// Jumps returns where local time may fall back.
func (c Clock) Jumps() JumpsFunc {
	if !c.Shifts() {
		return nil
	}
	return c.Changes
}

// OnLocal returns f of an instant's local time.
func (c Clock) OnLocal(f func(int64) int64) func(int64) int64 {
	if !c.Shifts() {
		return f
	}
	return func(instant int64) int64 { return f(instant + c.Offset(instant)) }
}

// OnDates is OnLocal for a function that returns a midnight, which becomes an instant again.
func (c Clock) OnDates(f func(int64) int64) func(int64) int64 {
	if !c.Shifts() {
		return f
	}
	return func(instant int64) int64 {
		midnight := f(instant + c.Offset(instant))
		return midnight - c.OffsetOfLocal(midnight)
	}
}

// OnClock is OnDates for a function that returns a time within the hour. That keeps the instant's offset, so an
// hour that the clocks repeat counts twice.
func (c Clock) OnClock(f func(int64) int64) func(int64) int64 {
	if !c.Shifts() {
		return f
	}
	return func(instant int64) int64 {
		offset := c.Offset(instant)
		return f(instant+offset) - offset
	}
}

// GapEnds returns the local times that come right after a change of clocks. A skipped time before one
// is a later instant than it.
func (c Clock) GapEnds(from, to int64) (ends []int64) {
	for _, change := range c.Changes(from-Day, to+Day) {
		if end := change + c.Offset(change); from < end && end <= to {
			ends = append(ends, end)
		}
	}
	return ends
}

// JumpsFunc is the Jumps of a predicate.Monotonic.
type JumpsFunc = func(from, to int64) []int64
