package function

import (
	"strings"
)

// Part is a field of a time, such as its month.
type Part struct {
	// Of returns the field.
	Of func(int64) int64
	// OfDuration is Of for a length of time. It is nil for a part that has no meaning there.
	OfDuration func(int64) int64
	// Truncate returns the start of the period in which a time lies, such as its month. Unless it is
	// Monotonic, the field is the same throughout that period.
	Truncate func(int64) int64
	// Seconds or else Months is the length of the period.
	Seconds, Months int64
	// Scale is 3 or 6 if Of and Truncate count milliseconds or microseconds, and not seconds.
	Scale int32
	// Monotonic is set if the field never decreases, as the year does not.
	Monotonic bool
}

// OfClock reports whether the part is one of the time of day.
func (p Part) OfClock() bool { return 0 < p.Seconds && p.Seconds < Day }

func fixed(seconds int64, of func(int64) int64) Part {
	p := Part{Of: of, Truncate: Bucket(seconds, DefaultOrigin), Seconds: seconds}
	if p.OfClock() {
		p.OfDuration = of
	}
	return p
}

func days() Part {
	p := fixed(Day, day)
	p.OfDuration = func(seconds int64) int64 { return seconds / Day }
	return p
}

func monthly(months int64, of func(int64) int64) Part {
	return Part{Of: of, Truncate: MonthBucket(months, DefaultOrigin), Months: months, Monotonic: months >= 12}
}

// ticks counts seconds, or fractions of them, from the start of the minute.
func ticks(scale int32, perSecond int64) Part {
	p := fixed(1, func(t int64) int64 { return floorMod(t, Minute*perSecond) })
	p.Scale = scale
	return p
}

// ordinal numbers centuries or millennia. The first starts with year 1, and the one before it is -1.
func ordinal(years int64) Part {
	return monthly(12*years, func(t int64) int64 {
		n := FloorDiv(year(t)-1, years)
		if n >= 0 {
			n++
		}
		return n
	})
}

func isoYearStart(t int64) int64 {
	return t - floorMod(t, Day) - (isoWeekday(t)-1)*Day - (isoWeek(t)-1)*Week
}

// Parts has each part under all the names that date_part and date_trunc take.
var Parts = ByName(map[string]Part{
	"millennium millennia mil":               ordinal(1000),
	"century centuries cent":                 ordinal(100),
	"decade decades dec":                     monthly(120, func(t int64) int64 { return year(t) / 10 }),
	"year years yr yrs y":                    monthly(12, year),
	"isoyear":                                {Of: isoYear, Truncate: isoYearStart, Months: 12, Monotonic: true},
	"quarter quarters":                       monthly(3, func(t int64) int64 { return (month(t) + 2) / 3 }),
	"month months mon mons":                  monthly(1, month),
	"week weeks weekofyear w":                fixed(Week, isoWeek),
	"yearweek":                               fixed(Week, func(t int64) int64 { return 100*isoYear(t) + isoWeek(t) }),
	"day days dayofmonth d":                  days(),
	"dayofweek weekday dow":                  fixed(Day, func(t int64) int64 { return isoWeekday(t) % 7 }),
	"isodow":                                 fixed(Day, isoWeekday),
	"dayofyear doy":                          fixed(Day, dayOfYear),
	"hour hours hr hrs h":                    fixed(Hour, func(t int64) int64 { return floorMod(t, Day) / Hour }),
	"minute minutes min mins m":              fixed(Minute, func(t int64) int64 { return floorMod(t, Hour) / Minute }),
	"second seconds sec secs s":              ticks(0, 1),
	"millisecond milliseconds msec msecs ms": ticks(3, 1e3),
	"microsecond microseconds usec usecs us": ticks(6, 1e6),
})

// PartFunctions are the names of parts that are also functions, as in year(x).
var PartFunctions = strings.Fields("millennium century decade year isoyear quarter month week weekofyear yearweek " +
	"day dayofmonth dayofweek weekday isodow dayofyear hour minute second millisecond microsecond")

// ByName spreads a table whose keys are several names with spaces between them.
func ByName[T any](table map[string]T) map[string]T {
	spread := map[string]T{}
	for names, entry := range table {
		for name := range strings.FieldsSeq(names) {
			spread[name] = entry
		}
	}
	return spread
}

// Difference returns how many periods start after one time, up to another. Weeks are whole sevens of days.
func (p Part) Difference(from, to int64) int64 {
	switch {
	case p.Months == 12:
		return p.Of(to) - p.Of(from)
	case p.Months > 0:
		return FloorDiv(months(to), p.Months) - FloorDiv(months(from), p.Months)
	case p.Seconds == Week:
		return (FloorDiv(to, Day) - FloorDiv(from, Day)) / 7
	}
	return FloorDiv(to, p.Seconds) - FloorDiv(from, p.Seconds)
}
