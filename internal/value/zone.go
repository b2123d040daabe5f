package value

import (
	"sort"
	"time"
	_ "time/tzdata" // A container may have no zone files.

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
)

// maxOffset bounds how far, in seconds, any zone's clocks are from UTC.
const maxOffset = 24 * 60 * 60

// Zone converts between instants and local times, both in seconds since 1970-01-01 00:00.
type Zone struct{ *time.Location }

// ZoneOf returns the zone of a timestamp type. With an error, or if it has none, that is UTC.
func ZoneOf(t *arrow.TimestampType) (Zone, error) {
	location, err := t.GetZone()
	if err != nil || location == time.Local {
		return Zone{time.UTC}, fault.Invalid("unknown time zone %q; zones are written as UTC, Europe/Paris or +01:00", t.TimeZone)
	}
	return Zone{location}, nil
}

// OffsetAt returns how far local time is ahead of UTC at an instant.
func (z Zone) OffsetAt(instant int64) int64 {
	_, offset := time.Unix(instant, 0).In(z.Location).Zone()
	return int64(offset)
}

// around returns the offsets before and after a local time. They differ near a change of clocks.
func (z Zone) around(local int64) (before, after int64) {
	return z.OffsetAt(local - maxOffset), z.OffsetAt(local + maxOffset)
}

// OffsetOf returns the offset with which a local time is read. One that a change of clocks skips
// or repeats takes the offset from before the change, as in Python and Java.
func (z Zone) OffsetOf(local int64) int64 {
	before, after := z.around(local)
	if before != after && z.OffsetAt(local-before) != before && z.OffsetAt(local-after) == after {
		return after
	}
	return before
}

// Change returns the offsets before and after a local time and, if they differ, the instant at
// which the clocks change.
func (z Zone) Change(local int64) (before, after, instant int64) {
	instant = local - maxOffset
	if before, after = z.around(local); before != after {
		instant += int64(sort.Search(2*maxOffset, func(i int) bool { return z.OffsetAt(instant+int64(i)) != before }))
	}
	return before, after, instant
}
