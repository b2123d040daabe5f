package expr

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/value"
)

// interval is some months and then a duration. A month has no fixed length, so an interval that has months is
// no value: arithmetic and time_bucket take it apart, and it is never evaluated.
type interval struct {
	months, duration term
	position         position
}

var errMonths = errors.New("months and years have no fixed length: an interval of them can only be added to a date or a timestamp, " +
	"or be the width of a time_bucket")

func (i *interval) children() []evaluator { return nil }

func (i *interval) eval(*frame, []int32) (vector.Vector, error) {
	return vector.Vector{}, i.position.wrap(errMonths)
}

func (i *interval) term() term {
	return term{evaluator: i, typ: arrow.FixedWidthTypes.MonthDayNanoInterval, position: i.position}
}

func (t term) hasMonths() bool {
	_, has := t.evaluator.(*interval)
	return has
}

func noInterval(at position) *interval {
	return &interval{constantTerm(value.Int(0), integerType, at), timeLiteral(value.Int(0), durationType, at), at}
}

// intervalOf takes an interval, a duration or the text of either apart.
func intervalOf(t term) (_ *interval, err error) {
	if t, err = t.readMonths(); err != nil {
		return nil, err
	} else if t.hasMonths() {
		return t.evaluator.(*interval), nil
	}
	i := noInterval(t.position)
	if i.duration, err = t.coerceTo(durationType); err == nil && i.duration.kind() != value.KindDuration && !t.isNull() {
		err = t.position.invalid("expected an interval, such as INTERVAL 1 DAY, but this is %s", t)
	}
	return i, err
}

// readMonths returns a string literal that names months or years as an interval. Other terms stay as they are.
func (t term) readMonths() (term, error) {
	text, _ := t.constant()
	if !t.untyped {
		return t, nil
	}
	months, rest, err := function.CutMonths(text.Text())
	if err != nil {
		return term{}, t.position.wrap(err)
	} else if rest == text.Text() {
		return t, nil
	}
	i := noInterval(t.position)
	if i.months = constantTerm(value.Int(months), integerType, t.position); strings.TrimSpace(rest) != "" {
		i.duration, err = stringTerm(rest, t.position).coerceTo(durationType)
	}
	return i.term(), err
}

// toInterval binds to_days(n) and its kin, which INTERVAL (n) DAY stands for. As in DuckDB, only seconds and
// milliseconds keep the fraction of n.
func toInterval(c call) (_ term, err error) {
	unit := strings.TrimPrefix(c.name, "to_")
	length, typ := value.Int(function.Parts[unit].Months), integerType
	if !length.Bool() {
		length, _ = value.Parse(durationType, "1 "+unit) // Each unit of syntax.IntervalUnits parses.
		typ = timeLiteral(length, durationType, c.at).typ
	}
	keepsFraction, round := unit == "seconds" || unit == "milliseconds", value.Rounder(decimalType(maxDigits, nanoScale))
	t, err := c.args[0].apply(typ, c.at, func(amount value.Value) (value.Value, error) {
		if amount = round(amount); amount.IsNull() || !value.Multiply(amount, length).FitsInt64() {
			return amount, errTimeOverflow
		} else if !keepsFraction {
			amount = value.Multiply(magnitude(amount).Rescale(0, value.Floor), signOf(amount))
			return value.Multiply(amount, length), nil
		}
		return value.Multiply(amount, length).Rescale(microScale, value.Nearest), nil
	})
	if err != nil || typ != integerType {
		return t, err
	}
	i := noInterval(c.at)
	i.months = t
	return i.term(), nil
}

// operateOnIntervals binds the operators that take intervals of months, and leaves the others to operate.
func (b *binder) operateOnIntervals(n *syntax.Node, args []term, at position) (_ term, err error) {
	isCast := n.Kind == syntax.Cast && strings.EqualFold(n.Text, "INTERVAL")
	if isCast {
		if args[0], err = args[0].readMonths(); err != nil {
			return term{}, err
		}
	}
	switch {
	case n.Kind == syntax.Call:
		return b.call(n, args, at)
	case n.Kind == syntax.Arithmetic:
		return intervalArithmetic(args[0], n.Text, args[1], at)
	case !slices.ContainsFunc(args, term.hasMonths):
		return operate(n, args, at)
	case n.Kind == syntax.Negate:
		return intervalArithmetic(args[0], "*", constantTerm(value.Int(-1), integerType, at), at)
	case isCast:
		return args[0], nil
	}
	return term{}, at.wrap(errMonths)
}

// intervalArithmetic is arithmetic for operands that may be intervals of months.
func intervalArithmetic(a term, op string, b term, at position) (_ term, err error) {
	isTime := func(t term) bool { return t.kind().Family() == value.KindTimestamp }
	if op == "+" && isTime(b) || op == "*" && b.hasMonths() {
		a, b = b, a
	}
	if isTime(a) {
		if b, err = b.readMonths(); err != nil {
			return term{}, err
		}
	}
	switch sum := op == "+" || op == "-"; {
	case !a.hasMonths() && !b.hasMonths():
		t, err := arithmetic(a, op, b, at)
		return explainShift(t, a), err
	case a.kind() == value.KindNull || b.kind() == value.KindNull:
		return constantTerm(value.Value{}, arrow.Null, at), nil
	case sum && isTime(a):
		return addInterval(a, op, b.evaluator.(*interval), at)
	case op == "*" && b.kind() == value.KindInteger:
		return combineIntervals(a, op, &interval{months: b, duration: b}, at)
	case sum:
		other, err := intervalOf(b)
		if err != nil {
			return term{}, err
		}
		return combineIntervals(a, op, other, at)
	}
	return term{}, at.wrap(errMonths)
}

func combineIntervals(a term, op string, other *interval, at position) (term, error) {
	i, err := intervalOf(a)
	if err != nil {
		return term{}, err
	}
	months, monthsErr := arithmetic(i.months, op, other.months, at)
	duration, durationErr := arithmetic(i.duration, op, other.duration, at)
	return (&interval{months, duration, at}).term(), cmp.Or(monthsErr, durationErr)
}

// addInterval adds or subtracts the months, on the calendar of t's zone, and then the duration.
func addInterval(t term, op string, i *interval, at position) (term, error) {
	months, err := arithmetic(constantTerm(value.Int(0), integerType, at), op, i.months, at)
	if err != nil {
		return term{}, err
	}
	moved, err := t.localTime()
	if err != nil {
		return term{}, err
	}
	if moved, err = addMonths(moved, months, at); err != nil {
		return term{}, err
	}
	if t.isInstant() {
		if moved, err = moved.inZoneOf(t.typ); err != nil {
			return term{}, err
		}
	}
	moved.local = t.local
	return intervalArithmetic(moved, op, i.duration, at)
}

func addMonths(t, months term, at position) (term, error) {
	typ := withZone(t.typ, value.ZoneName(t.typ))
	shift := func(months int64) func(int64) int64 {
		return func(t int64) int64 { return function.AddMonths(t, months) - t }
	}
	if n, fixed := months.constant(); fixed && !n.IsNull() && math.Abs(n.Float()) <= math.MaxInt32 {
		apply, loop := shiftedBy(shift(n.Seconds()))
		return t.applyMonotonic(typ, at, apply, loop, function.Midnights)
	}
	return applyBinary(t, months, typ, at, func(v, n value.Value) (value.Value, error) {
		seconds, err := ticksOf(v, 0)
		if err != nil || math.Abs(n.Float()) > math.MaxInt32 {
			return v, errTimeOverflow
		}
		return value.Add(v, value.Int(shift(n.Seconds())(seconds))), nil
	})
}
