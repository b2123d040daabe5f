package builtin

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/term"
	"flightd/internal/value"
)

var second = value.UnitOf(term.IntegerType)

// buckets is what time_bucket rounds times down to.
type buckets struct {
	// A bucket is so many months wide, or else width seconds.
	months int64
	width  value.Value
	// origin is a local time at which a bucket starts.
	origin value.Value
	zone   function.Clock
}

// timeBucket binds time_bucket(width, time, more) and date_bin, where more is an origin, an offset or a zone.
// As in DuckDB and PostgreSQL, the buckets of instants are those of UTC unless it is a zone.
func timeBucket(c call) (term.Term, error) {
	t, typ := c.args[1], arrow.DataType(microseconds(value.ZoneName(c.args[1].Type)))
	if t.Kind() == value.KindDate && (len(c.args) < 3 || c.args[2].Kind() != value.KindTimestamp) {
		typ = term.DateType
	}
	if slices.ContainsFunc(c.args, term.Term.IsNull) {
		return term.Null(typ, c.at), nil
	}
	b, err := bucketsOf(c)
	if err != nil {
		return term.Term{}, err
	}
	if len(c.args) > 2 {
		more, err := c.args[2], error(nil)
		switch text, _ := more.Constant(); {
		case more.HasMonths() || more.Kind() == value.KindDuration:
			return b.withOffset(t, more, typ, c.at)
		case more.Untyped && strings.IndexFunc(text.Text(), unicode.IsDigit) != 0:
			b.zone, err = namedZone(more)
		default:
			b.origin, err = originOf(c, more)
		}
		if err != nil {
			return term.Term{}, err
		}
	}
	return b.bind(t, typ, c.at)
}

func bucketsOf(c call) (buckets, error) {
	width, err := term.IntervalOf(c.args[0])
	if err != nil {
		return buckets{}, err
	}
	months, fixedMonths := width.Months.Constant()
	seconds, fixedSeconds := width.Duration.Constant()
	b := buckets{months: clamp(months, math.MaxInt32), width: seconds, origin: value.Int(function.DefaultOrigin)}
	if !fixedMonths || !fixedSeconds || months.Float() < 0 || seconds.Float() < 0 || months.Bool() == seconds.Bool() {
		return b, c.args[0].Position.Invalid("the width of %s must be a constant interval above zero, either of months or of days and less", c.name)
	}
	return b, nil
}

func originOf(c call, origin term.Term) (_ value.Value, err error) {
	if origin, err = asArgument(origin, c.name, 'd'); err == nil {
		origin, err = origin.InZoneOf(c.args[1].Type)
	}
	v, fixed := origin.Constant()
	if err == nil && !fixed {
		err = origin.Position.Invalid("the origin of %s must be a constant", c.name)
	}
	return v, err
}

// withOffset moves the start of every bucket by an interval.
func (b buckets) withOffset(t, offset term.Term, typ arrow.DataType, at syntax.Position) (_ term.Term, err error) {
	t.Type = term.WithZone(t.Type, "")
	if t, err = term.Arithmetic(t, "-", offset, at); err != nil {
		return term.Term{}, err
	}
	if t, err = b.bind(t, microseconds(""), at); err != nil {
		return term.Term{}, err
	}
	if t, err = term.Arithmetic(t, "+", offset, at); err != nil {
		return term.Term{}, err
	}
	if value.KindOf(typ) == value.KindTimestamp {
		t.Type = term.WithZone(t.Type, value.ZoneName(typ))
	}
	return term.Cast(t, typ, at)
}

func (b buckets) bind(t term.Term, typ arrow.DataType, at syntax.Position) (term.Term, error) {
	if !t.IsInstant() {
		b.zone = function.Clock{}
	}
	scale := int32(0)
	if !term.IsMultiple(b.width, second) || b.months == 0 && !term.IsMultiple(b.origin, second) {
		scale = function.MicroScale
	}
	onCalendar := term.IsMultiple(b.width, value.Day)
	if !onCalendar && b.zone.Shifts() {
		b.origin, b.zone = b.zone.Instant(b.origin), function.Clock{}
	}
	width, widthErr := eval.TicksOf(b.width, scale)
	origin, originErr := eval.TicksOf(b.origin, scale)
	if err := cmp.Or(widthErr, originErr); err != nil {
		return term.Term{}, at.Wrap(err)
	} else if !term.IsMultiple(b.width, value.UnitOf(microseconds(""))) {
		return term.Term{}, at.Invalid("the width of a bucket must be a whole number of microseconds")
	}
	var start steps
	if b.months > 0 {
		start = steps{b.zone.OnDates(function.MonthBucket(b.months, origin)), function.Day, 0, b.zone}
	} else {
		start = steps{b.zone.OnDates(function.Bucket(width, origin)), width, origin, b.zone}
	}
	apply, loop := start.forms(scale, scale)
	result, err := t.ApplyMonotonic(microseconds(value.ZoneName(typ)), at, apply, loop, b.zone.Jumps())
	if result.Local = t.Local; err != nil || value.KindOf(typ) == value.KindTimestamp {
		return result, err
	}
	return term.Cast(result, typ, at)
}
