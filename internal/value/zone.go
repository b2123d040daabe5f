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

// ZoneName returns the zone of a timestamp type, or "" for a type that has none.
func ZoneName(t arrow.DataType) string {
	if t, ok := t.(*arrow.TimestampType); ok {
		return t.TimeZone
	}
	return ""
}

// ZoneOf returns the zone of a type. It returns UTC if the type has none, and also with an error.
func ZoneOf(t arrow.DataType) (Zone, error) {
	if ZoneName(t) == "" {
		return Zone{time.UTC}, nil
	}
	location, err := t.(*arrow.TimestampType).GetZone()
	if err != nil || location == time.Local {
		return Zone{time.UTC}, fault.Invalid("unknown time zone %q; zones are written as UTC, Europe/Paris or +01:00", ZoneName(t))
	}
	return Zone{location}, nil
}

// offsetAt returns how far local time is ahead of UTC at an instant.
func (z Zone) offsetAt(instant int64) int64 {
	_, offset := time.Unix(instant, 0).In(z.Location).Zone()
	return int64(offset)
}

// Local returns the local time at an instant.
func (z Zone) Local(instant Value) Value { return Add(instant, Int(z.offsetAt(instant.Seconds()))) }

// around returns the offsets before and after a local time. They differ near a change of clocks.
func (z Zone) around(local int64) (before, after int64) {
	return z.offsetAt(local - maxOffset), z.offsetAt(local + maxOffset)
}

// Instant returns the instant of a local time. A time that a change of clocks skips or repeats
// takes the offset from before the change, as in Python and Java.
func (z Zone) Instant(v Value) Value {
	local := v.Seconds()
	before, after := z.around(local)
	if before != after && z.offsetAt(local-before) != before && z.offsetAt(local-after) == after {
		return Subtract(v, Int(after))
	}
	return Subtract(v, Int(before))
}

// Change returns the offsets before and after a local time and, if they differ, the instant at
// which the clocks change.
func (z Zone) Change(local int64) (before, after, instant int64) {
	instant = local - maxOffset
	if before, after = z.around(local); before != after {
		instant += int64(sort.Search(2*maxOffset, func(i int) bool { return z.offsetAt(instant+int64(i)) != before }))
	}
	return before, after, instant
}
