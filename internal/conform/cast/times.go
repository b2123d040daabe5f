package cast

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

const day = 24 * time.Hour

// timeFamily is equal for time types that measure the same thing, and KindNull for other types.
func timeFamily(t arrow.DataType) value.Kind {
	switch family := value.KindOf(t).Family(); {
	case t.ID() == arrow.INTERVAL_MONTH_DAY_NANO: // DuckDB reads a duration as this.
		return value.KindDuration
	case family == value.KindTimestamp, family == value.KindTime, family == value.KindDuration:
		return family
	}
	return value.KindNull
}

// unitOf returns what one step of a time type's integer stands for.
func unitOf(t arrow.DataType) time.Duration {
	switch t := t.(type) {
	case arrow.TemporalWithUnit:
		return t.TimeUnit().Multiplier()
	case *arrow.Date32Type:
		return day
	case *arrow.Date64Type:
		return time.Millisecond
	}
	return time.Nanosecond
}

// resolutionOf is unitOf, but for a date64, which holds only whole days.
func resolutionOf(t arrow.DataType) time.Duration {
	if t.ID() == arrow.DATE64 {
		return day
	}
	return unitOf(t)
}

func isZoned(t arrow.DataType) bool { return value.ZoneName(t) != "" }

// castTimes returns the values of one time type as those of another in its family.
func castTimes(d arrow.ArrayData, to arrow.DataType) ([]byte, error) {
	from, valid := d.DataType(), vec.Validity(d)
	if isZoned(from) != isZoned(to) {
		fix := "give it a zone first (pandas: tz_localize; Polars: replace_time_zone; Arrow: assume_timezone)"
		if isZoned(from) {
			fix = "convert it to the table's local time and drop the zone first (pandas: tz_localize(None))"
		}
		row := firstRow(d, true)
		return nil, refuse(row, "%s has the type %s, which is ambiguous as the table's %s; %s", FormatValue(d, row), from, to, fix)
	}
	var ticks []int64
	var bad int
	if from.ID() == arrow.INTERVAL_MONTH_DAY_NANO {
		ticks, bad = intervalTicks(d, unitOf(to))
	} else {
		ticks = vec.Numbers[int64](d)
		bad = changeUnit(ticks, valid, unitOf(from), unitOf(to))
	}
	values := vec.Raw(ticks)
	switch {
	case bad >= 0:
	case vec.Width(to) == 4:
		values, bad = exactly[int32](ticks, valid)
	case to.ID() == arrow.DATE64:
		bad = changeUnit(vec.Convert[int64](ticks), valid, time.Millisecond, day)
	case to.ID() == arrow.INTERVAL_MONTH_DAY_NANO:
		intervals := make([]arrow.MonthDayNanoInterval, len(ticks))
		for row, nanoseconds := range ticks {
			intervals[row].Nanoseconds = nanoseconds
		}
		values = vec.Raw(intervals)
	}
	if bad >= 0 {
		return nil, lossy(d, bad, to)
	}
	return values, nil
}

// checkWholeDays holds a date64 to Arrow's rule, as storage keeps only the day.
func checkWholeDays(d arrow.ArrayData, valid vec.Bits) error {
	for row, millis := range vec.Values[int64](d) {
		if millis%day.Milliseconds() != 0 && valid.Has(row) {
			return refuse(row, "the date64 %d is not a whole day; cast it to a timestamp, or round it to a day", millis)
		}
	}
	return nil
}

// changeUnit works in place. It returns the first row that would round or overflow, or -1.
func changeUnit(ticks []int64, valid vec.Bits, from, to time.Duration) int {
	if from == to {
		return -1
	}
	for row, tick := range ticks {
		var ok bool
		if ticks[row], ok = inUnit(tick, from, to); !ok && valid.Has(row) {
			return row
		}
	}
	return -1
}

func inUnit(tick int64, from, to time.Duration) (converted int64, exact bool) {
	if from < to {
		return tick / int64(to/from), tick%int64(to/from) == 0
	}
	converted = tick * int64(from/to)
	return converted, converted/int64(from/to) == tick
}

// intervalTicks counts a day as 24 hours, as DuckDB does. A month has no one length.
func intervalTicks(d arrow.ArrayData, unit time.Duration) ([]int64, int) {
	ticks, valid := make([]int64, d.Len()), vec.Validity(d)
	for row, interval := range vec.Values[arrow.MonthDayNanoInterval](d) {
		days, daysFit := inUnit(int64(interval.Days), day, unit)
		rest, restFits := inUnit(interval.Nanoseconds, time.Nanosecond, unit)
		ticks[row] = days + rest
		overflowed := (ticks[row] < days) != (rest < 0)
		if (interval.Months != 0 || !daysFit || !restFits || overflowed) && valid.Has(row) {
			return nil, row
		}
	}
	return ticks, -1
}
