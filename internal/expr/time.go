package expr

import (
	"cmp"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/function"
	"flightd/internal/expr/vector"
	"flightd/internal/fault"
	"flightd/internal/value"
)

// As in DuckDB, the timestamps that functions return count microseconds.
const (
	microScale = 6
	nanoScale  = 9
)

func microseconds(zone string) *arrow.TimestampType {
	return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: zone}
}

func now(c call) (term, error) {
	return constantTerm(value.Decimal(c.now.UnixMicro(), microScale), microseconds("UTC"), c.at), nil
}

func today(c call) (term, error) {
	return constantTerm(value.Day.Round(value.Int(c.now.Unix()), value.Floor), dateType, c.at), nil
}

func findPart(name string, at position) (function.Part, error) {
	part, known := function.Parts[strings.ToLower(name)]
	if !known {
		return part, at.wrap(fault.Unknown("date part", name, function.PartFunctions))
	}
	return part, nil
}

// part returns the part that the first argument names.
func (c call) part() (function.Part, error) {
	name, err := constantText(c.args[0], "the date part of "+c.name)
	if err != nil {
		return function.Part{}, err
	}
	return findPart(name, c.args[0].position)
}

func datePart(c call) (term, error) {
	name, err := constantText(c.args[0], "the date part of "+c.name)
	if err != nil {
		return term{}, err
	} else if strings.EqualFold(name, "epoch") {
		return epoch(c.args[1], c.at)
	}
	return partOf(c.args[1], name, c.at)
}

func partOf(t term, name string, at position) (term, error) {
	part, err := findPart(name, at)
	switch {
	case err != nil:
		return term{}, err
	case t.kind() == value.KindDuration && part.OfDuration != nil:
		return t.apply(integerType, at, func(v value.Value) (value.Value, error) {
			n, err := ticksOf(magnitude(v), part.Scale)
			return value.Multiply(value.Int(part.OfDuration(n)), signOf(v)), err
		})
	case t.kind() == value.KindDuration || t.kind() == value.KindTime && !part.OfClock():
		return term{}, at.invalid("%s has no %s", t, name)
	case part.Scale > 0:
		t, err = t.localTime()
	}
	zone, zoneErr := t.zone()
	if err = cmp.Or(err, zoneErr); err != nil {
		return term{}, err
	}
	apply, loop := stepsOf(part, zone, zone.local(part.Of)).forms(part.Scale, 0)
	if part.Monotonic {
		return t.applyMonotonic(integerType, at, apply, loop, zone.jumps())
	}
	start, _ := onTicks(part.Scale, part.Scale, zone.local(part.Truncate))
	ofStart, _ := onTicks(part.Scale, 0, part.Of)
	result, err := t.applyLoop(integerType, at, apply, loop)
	return result.explainedBy(&unary{operand: t.monotonic(at, start, nil, zone.jumps()), apply: ofStart}), err
}

func dateTrunc(c call) (term, error) {
	part, err := c.part()
	if err != nil {
		return term{}, err
	}
	return truncate(c.args[1], part, c.at)
}

func truncate(t term, part function.Part, at position) (term, error) {
	zone, err := t.zone()
	if err != nil {
		return term{}, err
	}
	start := zone.onDates(part.Truncate)
	if part.Scale > 0 || part.Seconds == 1 {
		start = part.Truncate // Offsets are whole seconds.
	} else if part.OfClock() {
		start = zone.onClock(part.Truncate)
	}
	apply, loop := stepsOf(part, zone, start).forms(part.Scale, part.Scale)
	result, err := t.applyMonotonic(microseconds(value.ZoneName(t.typ)), at, apply, loop, zone.jumps())
	result.local = t.local
	return result, err
}

func lastDay(c call) (term, error) {
	zone, err := c.args[0].zone()
	if err != nil {
		return term{}, err
	}
	apply, loop := onTicks(0, 0, zone.local(function.LastDay))
	return c.args[0].applyMonotonic(dateType, c.at, apply, loop, zone.jumps())
}

// dateDiff counts the starts of periods between two times. Hours and less are time that has passed, and days
// and more are those of the calendar.
func dateDiff(c call) (term, error) {
	part, err := c.part()
	if err != nil {
		return term{}, err
	}
	times := c.args[1:]
	if times[0], times[1], err = shareZone(times[0], times[1]); err != nil {
		return term{}, err
	}
	for i := 0; i < len(times) && err == nil; i++ {
		if _, fixed := times[i].constant(); fixed && times[i].isInstant() {
			times[i].typ = times[1-i].typ // A constant has an offset, but no zone of its own.
		}
		if part.OfClock() {
			times[i], err = truncate(times[i], part, c.at)
		} else {
			times[i], err = times[i].localTime()
		}
	}
	if err != nil {
		return term{}, err
	}
	return applyBinary(times[0], times[1], integerType, c.at, func(a, b value.Value) (value.Value, error) {
		from, fromErr := ticksOf(a, part.Scale)
		to, toErr := ticksOf(b, part.Scale)
		return value.Int(part.Difference(from, to)), cmp.Or(fromErr, toErr)
	})
}

func epoch(t term, at position) (term, error) {
	apply := func(v value.Value) (value.Value, error) { return value.Float(v.Float()), nil }
	return t.applyMonotonic(doubleType, at, apply, func(s *vector.Scratch, v vector.Vector) (vector.Vector, bool) { return s.Floats(v), true }, nil)
}

// epochTicks binds epoch_ms, epoch_us and epoch_ns. The first also turns milliseconds into a timestamp.
func epochTicks(c call) (term, error) {
	t, scale := c.args[0], map[string]int32{"epoch_ms": 3, "epoch_us": microScale, "epoch_ns": nanoScale}[c.name]
	if t.kind() == value.KindInteger && c.name == "epoch_ms" {
		apply, loop := onTicks(0, scale, func(n int64) int64 { return n })
		return t.applyMonotonic(microseconds(""), c.at, apply, loop, nil)
	}
	t, err := t.asArgument(c.name, 't')
	if err != nil {
		return term{}, err
	}
	count := func(v value.Value) value.Value {
		return value.Multiply(v, value.Decimal(1, -scale)).Rescale(0, value.Nearest)
	}
	apply, _ := onExact(t, integerType, count, nil)
	return t.applyMonotonic(integerType, c.at, apply, nil, nil)
}

func toTimestamp(c call) (term, error) {
	apply, loop := onTicks(0, 0, func(n int64) int64 { return n })
	if c.args[0].kind() != value.KindInteger {
		apply, loop = func(v value.Value) (value.Value, error) {
			ticks := math.RoundToEven(v.Float() * 1e6)
			if math.Abs(ticks) < 0x1p63 {
				return value.Decimal(int64(ticks), microScale), nil
			}
			return v, errTimeOverflow
		}, nil
	}
	return c.args[0].applyMonotonic(microseconds("UTC"), c.at, apply, loop, nil)
}

func strftime(c call) (term, error) {
	format, err := constantText(c.args[1], "the format of strftime")
	if err != nil {
		return term{}, err
	}
	return formatTime(c.args[0], format, c.at)
}

func dayOrMonthName(c call) (term, error) {
	return formatTime(c.args[0], map[string]string{"dayname": "%A", "monthname": "%B"}[c.name], c.at)
}

func formatTime(t term, format string, at position) (term, error) {
	write, err := function.Strftime(format)
	if err != nil {
		return term{}, at.wrap(err)
	}
	zone, err := t.zone()
	if err != nil {
		return term{}, err
	}
	return t.apply(stringType, at, func(v value.Value) (value.Value, error) { return value.Text(write(v.Time().In(zone.Location))), nil })
}
