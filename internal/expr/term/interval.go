package term

import (
	"cmp"
	"errors"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/value"
)

// Interval is some months and then a duration. A month has no fixed length, so an interval that has months is
// no value: arithmetic and time_bucket take it apart, and it is never evaluated.
type Interval struct {
	eval.Invalid
	Months, Duration Term
}

// ErrMonths refuses an interval of months where a value is needed.
var ErrMonths = errors.New("months and years have no fixed length: an interval of them can only be added to a date or a timestamp, " +
	"or be the width of a time_bucket")

func newInterval(months, duration Term, at syntax.Position) *Interval {
	return &Interval{eval.Invalid{Err: ErrMonths, Position: at}, months, duration}
}

func (i *Interval) term() Term {
	return Term{Evaluator: i, Type: arrow.FixedWidthTypes.MonthDayNanoInterval, Position: i.Position}
}

// HasMonths reports whether t is an interval of months.
func (t Term) HasMonths() bool {
	_, has := t.Evaluator.(*Interval)
	return has
}

func noInterval(at syntax.Position) *Interval {
	return newInterval(Constant(value.Int(0), IntegerType, at), TimeLiteral(value.Int(0), DurationType, at), at)
}

// IntervalOf takes an interval, a duration or the text of either apart.
func IntervalOf(t Term) (_ *Interval, err error) {
	if t, err = t.ReadMonths(); err != nil {
		return nil, err
	} else if t.HasMonths() {
		return t.Evaluator.(*Interval), nil
	}
	i := noInterval(t.Position)
	if i.Duration, err = t.CoerceTo(DurationType); err == nil && i.Duration.Kind() != value.KindDuration && !t.IsNull() {
		err = t.Position.Invalid("expected an interval, such as INTERVAL 1 DAY, but this is %s", t)
	}
	return i, err
}

// ReadMonths returns a string literal that names months or years as an interval. Other terms stay as they are.
func (t Term) ReadMonths() (Term, error) {
	text, _ := t.Constant()
	if !t.Untyped {
		return t, nil
	}
	months, rest, err := function.CutMonths(text.Text())
	if err != nil {
		return Term{}, t.Position.Wrap(err)
	} else if rest == text.Text() {
		return t, nil
	}
	i := noInterval(t.Position)
	if i.Months = Constant(value.Int(months), IntegerType, t.Position); strings.TrimSpace(rest) != "" {
		i.Duration, err = String(rest, t.Position).CoerceTo(DurationType)
	}
	return i.term(), err
}

// Months returns the interval of n months.
func Months(n Term, at syntax.Position) Term {
	i := noInterval(at)
	i.Months = n
	return i.term()
}

// Arithmetic binds a op b, for numbers, times and intervals.
func Arithmetic(a Term, op string, b Term, at syntax.Position) (_ Term, err error) {
	isTime := func(t Term) bool { return t.Kind().Family() == value.KindTimestamp }
	if op == "+" && isTime(b) || op == "*" && b.HasMonths() {
		a, b = b, a
	}
	if isTime(a) {
		if b, err = b.ReadMonths(); err != nil {
			return Term{}, err
		}
	}
	switch sum := op == "+" || op == "-"; {
	case !a.HasMonths() && !b.HasMonths():
		t, err := plainArithmetic(a, op, b, at)
		return explainShift(t, a), err
	case a.Kind() == value.KindNull || b.Kind() == value.KindNull:
		return Null(arrow.Null, at), nil
	case sum && isTime(a):
		return addInterval(a, op, b.Evaluator.(*Interval), at)
	case op == "*" && b.Kind() == value.KindInteger:
		return combineIntervals(a, op, &Interval{Months: b, Duration: b}, at)
	case sum:
		other, err := IntervalOf(b)
		if err != nil {
			return Term{}, err
		}
		return combineIntervals(a, op, other, at)
	}
	return Term{}, at.Wrap(ErrMonths)
}

func combineIntervals(a Term, op string, other *Interval, at syntax.Position) (Term, error) {
	i, err := IntervalOf(a)
	if err != nil {
		return Term{}, err
	}
	months, monthsErr := plainArithmetic(i.Months, op, other.Months, at)
	duration, durationErr := plainArithmetic(i.Duration, op, other.Duration, at)
	return newInterval(months, duration, at).term(), cmp.Or(monthsErr, durationErr)
}

// addInterval adds or subtracts the months, on the calendar of t's zone, and then the duration.
func addInterval(t Term, op string, i *Interval, at syntax.Position) (Term, error) {
	months, err := plainArithmetic(Constant(value.Int(0), IntegerType, at), op, i.Months, at)
	if err != nil {
		return Term{}, err
	}
	moved, err := t.LocalTime()
	if err != nil {
		return Term{}, err
	}
	if moved, err = addMonths(moved, months, at); err != nil {
		return Term{}, err
	}
	if t.IsInstant() {
		if moved, err = moved.InZoneOf(t.Type); err != nil {
			return Term{}, err
		}
	}
	moved.Local = t.Local
	return Arithmetic(moved, op, i.Duration, at)
}

func addMonths(t, months Term, at syntax.Position) (Term, error) {
	typ := WithZone(t.Type, value.ZoneName(t.Type))
	shift := func(months int64) func(int64) int64 {
		return func(t int64) int64 { return function.AddMonths(t, months) - t }
	}
	if n, fixed := months.Constant(); fixed && !n.IsNull() && math.Abs(n.Float()) <= math.MaxInt32 {
		apply, loop := eval.ShiftedBy(shift(n.Seconds()))
		return t.ApplyMonotonic(typ, at, apply, loop, function.Midnights)
	}
	return ApplyBinary(t, months, typ, at, func(v, n value.Value) (value.Value, error) {
		seconds, err := eval.TicksOf(v, 0)
		if err != nil || math.Abs(n.Float()) > math.MaxInt32 {
			return v, eval.ErrTimeOverflow
		}
		return value.Add(v, value.Int(shift(n.Seconds())(seconds))), nil
	})
}
