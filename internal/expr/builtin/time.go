package builtin

import (
	"cmp"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/term"
	"flightd/internal/expr/vector"
	"flightd/internal/fault"
	"flightd/internal/value"
)

// microseconds returns the type of the timestamps that functions give, as in DuckDB.
func microseconds(zone string) *arrow.TimestampType {
	return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: zone}
}

func now(c call) (term.Term, error) {
	return term.Constant(value.Decimal(c.now.UnixMicro(), function.MicroScale), microseconds("UTC"), c.at), nil
}

func today(c call) (term.Term, error) {
	return term.Constant(value.Day.Round(value.Int(c.now.Unix()), value.Floor), term.DateType, c.at), nil
}

func findPart(name string, at syntax.Position) (function.Part, error) {
	part, known := function.Parts[strings.ToLower(name)]
	if !known {
		return part, at.Wrap(fault.Unknown("date part", name, function.PartFunctions))
	}
	return part, nil
}

// part returns the part that the first argument names.
func (c call) part() (function.Part, error) {
	name, err := constantText(c.args[0], "the date part of "+c.name)
	if err != nil {
		return function.Part{}, err
	}
	return findPart(name, c.args[0].Position)
}

func datePart(c call) (term.Term, error) {
	name, err := constantText(c.args[0], "the date part of "+c.name)
	if err != nil {
		return term.Term{}, err
	} else if strings.EqualFold(name, "epoch") {
		return epoch(c.args[1], c.at)
	}
	return partOf(c.args[1], name, c.at)
}

func partOf(t term.Term, name string, at syntax.Position) (term.Term, error) {
	part, err := findPart(name, at)
	switch {
	case err != nil:
		return term.Term{}, err
	case t.Kind() == value.KindDuration && part.OfDuration != nil:
		return t.Apply(term.IntegerType, at, func(v value.Value) (value.Value, error) {
			n, err := eval.TicksOf(magnitude(v), part.Scale)
			return value.Multiply(value.Int(part.OfDuration(n)), signOf(v)), err
		})
	case t.Kind() == value.KindDuration || t.Kind() == value.KindTime && !part.OfClock():
		return term.Term{}, at.Invalid("%s has no %s", t, name)
	case part.Scale > 0:
		t, err = t.LocalTime()
	}
	zone, zoneErr := t.Zone()
	if err = cmp.Or(err, zoneErr); err != nil {
		return term.Term{}, err
	}
	apply, loop := stepsOf(part, zone, zone.OnLocal(part.Of)).forms(part.Scale, 0)
	if part.Monotonic {
		return t.ApplyMonotonic(term.IntegerType, at, apply, loop, zone.Jumps())
	}
	start, _ := eval.OnTicks(part.Scale, part.Scale, zone.OnLocal(part.Truncate))
	ofStart, _ := eval.OnTicks(part.Scale, 0, part.Of)
	result, err := t.ApplyLoop(term.IntegerType, at, apply, loop)
	return result.ExplainedBy(&eval.Unary{Operand: t.Monotonic(at, start, nil, zone.Jumps()), Apply: ofStart}), err
}

func dateTrunc(c call) (term.Term, error) {
	part, err := c.part()
	if err != nil {
		return term.Term{}, err
	}
	return truncate(c.args[1], part, c.at)
}

func truncate(t term.Term, part function.Part, at syntax.Position) (term.Term, error) {
	zone, err := t.Zone()
	if err != nil {
		return term.Term{}, err
	}
	start := zone.OnDates(part.Truncate)
	if part.Scale > 0 || part.Seconds == 1 {
		start = part.Truncate // Offsets are whole seconds.
	} else if part.OfClock() {
		start = zone.OnClock(part.Truncate)
	}
	apply, loop := stepsOf(part, zone, start).forms(part.Scale, part.Scale)
	result, err := t.ApplyMonotonic(microseconds(value.ZoneName(t.Type)), at, apply, loop, zone.Jumps())
	result.Local = t.Local
	return result, err
}

func lastDay(c call) (term.Term, error) {
	zone, err := c.args[0].Zone()
	if err != nil {
		return term.Term{}, err
	}
	apply, loop := eval.OnTicks(0, 0, zone.OnLocal(function.LastDay))
	return c.args[0].ApplyMonotonic(term.DateType, c.at, apply, loop, zone.Jumps())
}

// dateDiff counts the starts of periods between two times. Hours and less are time that has passed, and days
// and more are those of the calendar.
func dateDiff(c call) (term.Term, error) {
	part, err := c.part()
	if err != nil {
		return term.Term{}, err
	}
	times := c.args[1:]
	if times[0], times[1], err = term.ShareZone(times[0], times[1]); err != nil {
		return term.Term{}, err
	}
	for i := 0; i < len(times) && err == nil; i++ {
		if _, fixed := times[i].Constant(); fixed && times[i].IsInstant() {
			times[i].Type = times[1-i].Type // A constant has an offset, but no zone of its own.
		}
		if part.OfClock() {
			times[i], err = truncate(times[i], part, c.at)
		} else {
			times[i], err = times[i].LocalTime()
		}
	}
	if err != nil {
		return term.Term{}, err
	}
	return term.ApplyBinary(times[0], times[1], term.IntegerType, c.at, func(a, b value.Value) (value.Value, error) {
		from, fromErr := eval.TicksOf(a, part.Scale)
		to, toErr := eval.TicksOf(b, part.Scale)
		return value.Int(part.Difference(from, to)), cmp.Or(fromErr, toErr)
	})
}

func epoch(t term.Term, at syntax.Position) (term.Term, error) {
	apply := func(v value.Value) (value.Value, error) { return value.Float(v.Float()), nil }
	return t.ApplyMonotonic(term.DoubleType, at, apply, func(s *vector.Scratch, v vector.Vector) (vector.Vector, bool) { return s.Floats(v), true }, nil)
}

// epochTicks binds epoch_ms, epoch_us and epoch_ns. The first also turns milliseconds into a timestamp.
func epochTicks(c call) (term.Term, error) {
	t, scale := c.args[0], map[string]int32{"epoch_ms": 3, "epoch_us": function.MicroScale, "epoch_ns": function.NanoScale}[c.name]
	if t.Kind() == value.KindInteger && c.name == "epoch_ms" {
		apply, loop := eval.OnTicks(0, scale, func(n int64) int64 { return n })
		return t.ApplyMonotonic(microseconds(""), c.at, apply, loop, nil)
	}
	t, err := asArgument(t, c.name, 't')
	if err != nil {
		return term.Term{}, err
	}
	count := func(v value.Value) value.Value {
		return value.Multiply(v, value.Decimal(1, -scale)).Rescale(0, value.Nearest)
	}
	apply, _ := onExact(t, term.IntegerType, count, nil)
	return t.ApplyMonotonic(term.IntegerType, c.at, apply, nil, nil)
}

func toTimestamp(c call) (term.Term, error) {
	apply, loop := eval.OnTicks(0, 0, func(n int64) int64 { return n })
	if c.args[0].Kind() != value.KindInteger {
		apply, loop = func(v value.Value) (value.Value, error) {
			ticks := math.RoundToEven(v.Float() * 1e6)
			if math.Abs(ticks) < 0x1p63 {
				return value.Decimal(int64(ticks), function.MicroScale), nil
			}
			return v, eval.ErrTimeOverflow
		}, nil
	}
	return c.args[0].ApplyMonotonic(microseconds("UTC"), c.at, apply, loop, nil)
}

func strftime(c call) (term.Term, error) {
	format, err := constantText(c.args[1], "the format of strftime")
	if err != nil {
		return term.Term{}, err
	}
	return formatTime(c.args[0], format, c.at)
}

func dayOrMonthName(c call) (term.Term, error) {
	return formatTime(c.args[0], map[string]string{"dayname": "%A", "monthname": "%B"}[c.name], c.at)
}

func formatTime(t term.Term, format string, at syntax.Position) (term.Term, error) {
	write, err := function.Strftime(format)
	if err != nil {
		return term.Term{}, at.Wrap(err)
	}
	zone, err := t.Zone()
	if err != nil {
		return term.Term{}, err
	}
	return t.Apply(term.StringType, at, func(v value.Value) (value.Value, error) { return value.Text(write(v.Time().In(zone.Location))), nil })
}

// toInterval binds to_days(n) and its kin, which INTERVAL (n) DAY stands for. As in DuckDB, only seconds and
// milliseconds keep the fraction of n.
func toInterval(c call) (_ term.Term, err error) {
	unit := strings.TrimPrefix(c.name, "to_")
	length, typ := value.Int(function.Parts[unit].Months), term.IntegerType
	if !length.Bool() {
		length, _ = value.Parse(term.DurationType, "1 "+unit) // Each unit of syntax.IntervalUnits parses.
		typ = term.TimeLiteral(length, term.DurationType, c.at).Type
	}
	keepsFraction, round := unit == "seconds" || unit == "milliseconds", value.Rounder(term.DecimalType(term.MaxDigits, function.NanoScale))
	t, err := c.args[0].Apply(typ, c.at, func(amount value.Value) (value.Value, error) {
		if amount = round(amount); amount.IsNull() || !value.Multiply(amount, length).FitsInt64() {
			return amount, eval.ErrTimeOverflow
		} else if !keepsFraction {
			amount = value.Multiply(magnitude(amount).Rescale(0, value.Floor), signOf(amount))
			return value.Multiply(amount, length), nil
		}
		return value.Multiply(amount, length).Rescale(function.MicroScale, value.Nearest), nil
	})
	if err != nil || typ != term.IntegerType {
		return t, err
	}
	return term.Months(t, c.at), nil
}
