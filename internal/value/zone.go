package value

import (
	"math"
	"path"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // A container may have no zone files.

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
)

// maxOffset bounds how far, in seconds, any zone's clocks are from UTC.
const maxOffset = 24 * 60 * 60

// Zone converts between instants and local times, both in seconds since 1970-01-01 00:00.
type Zone struct {
	*time.Location
	periods *periods
}

var (
	utc   = newZone(time.UTC)
	zones sync.Map // by name
)

// ZoneName returns the zone of a timestamp type, or "" for a type that has none.
func ZoneName(t arrow.DataType) string {
	if t, ok := t.(*arrow.TimestampType); ok {
		return t.TimeZone
	}
	return ""
}

// ZoneOf returns the zone of a type. It returns UTC if the type has none, and also with an error.
func ZoneOf(t arrow.DataType) (Zone, error) {
	name := ZoneName(t)
	if name == "" {
		return utc, nil
	} else if zone, ok := zones.Load(name); ok {
		return zone.(Zone), nil
	}
	location, err := t.(*arrow.TimestampType).GetZone()
	// A path such as Europe//Paris finds a file too, and would let the cache grow without limit.
	if err != nil || location == time.Local || path.Clean(name) != name {
		return utc, fault.Invalid("unknown time zone %q; zones are written as UTC, Europe/Paris or +01:00", name)
	}
	zone := newZone(location)
	zones.Store(strings.Clone(name), zone)
	return zone, nil
}

// Local returns the local time at an instant.
func (z Zone) Local(instant Value) Value { return Add(instant, Int(z.Offset(instant.Seconds()))) }

// Instant returns the instant of a local time.
func (z Zone) Instant(local Value) Value {
	return Subtract(local, Int(z.OffsetOfLocal(local.Seconds())))
}

// Offset returns how far local time is ahead of UTC at an instant.
func (z Zone) Offset(instant int64) int64 { return z.periodAt(instant).offset }

// OffsetOfLocal is Offset for a local time. A time that a change of clocks skips or repeats
// takes the offset from before the change, as in Python and Java.
func (z Zone) OffsetOfLocal(local int64) int64 {
	p := z.periodAt(local - maxOffset)
	for local+maxOffset >= p.end {
		next := z.periodAt(p.end)
		if local < p.end+max(p.offset, next.offset) {
			break
		}
		p = next
	}
	return p.offset
}

// Changes returns the instants after from, and up to to, at which the offset may change.
func (z Zone) Changes(from, to int64) (instants []int64) {
	for p := z.periodAt(from); p.end <= to; p = z.periodAt(p.end) {
		instants = append(instants, p.end)
	}
	return instants
}

// period is a time in which a zone's offset stays the same. It starts at the end of the one before.
type period struct{ end, offset int64 }

// The table of periods covers the years 1833 to 2106, in steps of 48 days.
const (
	tableStart = -1 << 32
	tableEnd   = 1 << 32
	stepBits   = 22
)

// periods finds an offset in a few nanoseconds, where a time.Time takes dozens.
type periods struct {
	list  []period
	first [(tableEnd - tableStart) >> stepBits]uint16 // the period in which each step starts
}

func (z Zone) periodAt(instant int64) period {
	if instant < tableStart || instant >= tableEnd {
		return lookUpPeriod(z.Location, instant)
	}
	i := z.periods.first[(instant-tableStart)>>stepBits]
	for instant >= z.periods.list[i].end {
		i++
	}
	return z.periods.list[i]
}

func lookUpPeriod(location *time.Location, instant int64) period {
	t := time.Unix(instant, 0).In(location)
	_, offset := t.Zone()
	switch _, end := t.ZoneBounds(); {
	case end.IsZero():
		return period{math.MaxInt64, int64(offset)}
	case end.Unix() <= instant: // Where a rule gives the changes, Go ends a leap year one day early.
		return period{instant + maxOffset, int64(offset)}
	default:
		return period{end.Unix(), int64(offset)}
	}
}

func newZone(location *time.Location) Zone {
	table := &periods{list: []period{lookUpPeriod(location, tableStart)}}
	for last := table.list[0]; last.end < tableEnd; table.list = append(table.list, last) {
		last = lookUpPeriod(location, last.end)
	}
	i := uint16(0)
	for step := range table.first {
		for tableStart+int64(step)<<stepBits >= table.list[i].end {
			i++
		}
		table.first[step] = i
	}
	return Zone{location, table}
}
