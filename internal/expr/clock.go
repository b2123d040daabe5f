package expr

import (
	"time"

	"flightd/internal/value"
)

// clock applies functions of local times, in whole seconds, to the instants of a zone. For UTC, and for the zero
// clock, it leaves them as they are.
type clock struct{ value.Zone }

// zone returns the zone of an instant, or UTC for another term.
func (t term) zone() (clock, error) {
	zone, err := value.ZoneOf(t.typ)
	if err != nil {
		return clock{}, t.position.wrap(err)
	}
	return clock{zone}, nil
}

// namedZone returns the zone that a string names.
func namedZone(name term) (clock, error) {
	text, err := constantText(name, "a time zone")
	if err != nil {
		return clock{}, err
	} else if text == "" {
		return clock{}, name.position.invalid("unknown time zone: its name is empty")
	}
	name.typ = microseconds(text)
	return name.zone()
}

func (c clock) shifts() bool { return c.Location != nil && c.Location != time.UTC }

// jumps returns where local time may fall back.
func (c clock) jumps() jumpsFunc {
	if !c.shifts() {
		return nil
	}
	return c.Changes
}

// local returns f of an instant's local time.
func (c clock) local(f func(int64) int64) func(int64) int64 {
	if !c.shifts() {
		return f
	}
	return func(instant int64) int64 { return f(instant + c.Offset(instant)) }
}

// onDates is local for a function that returns a midnight, which becomes an instant again.
func (c clock) onDates(f func(int64) int64) func(int64) int64 {
	if !c.shifts() {
		return f
	}
	return func(instant int64) int64 {
		midnight := f(instant + c.Offset(instant))
		return midnight - c.OffsetOfLocal(midnight)
	}
}

// onClock is onDates for a function that returns a time within the hour. That keeps the instant's offset, so an
// hour that the clocks repeat counts twice.
func (c clock) onClock(f func(int64) int64) func(int64) int64 {
	if !c.shifts() {
		return f
	}
	return func(instant int64) int64 {
		offset := c.Offset(instant)
		return f(instant+offset) - offset
	}
}

// gapEnds returns the local times that come right after a change of clocks. A skipped time before one
// is a later instant than it.
func (c clock) gapEnds(from, to int64) (ends []int64) {
	for _, change := range c.Changes(from-secondsPerDay, to+secondsPerDay) {
		if end := change + c.Offset(change); from < end && end <= to {
			ends = append(ends, end)
		}
	}
	return ends
}
