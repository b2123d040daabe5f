package expr

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/function"
	"flightd/internal/value"
)

var second = value.UnitOf(integerType)

// buckets is what time_bucket rounds times down to.
type buckets struct {
	// A bucket is so many months wide, or else width seconds.
	months int64
	width  value.Value
	// origin is a local time at which a bucket starts.
	origin value.Value
	zone   clock
}

// timeBucket binds time_bucket(width, time, more) and date_bin, where more is an origin, an offset or a zone.
// As in DuckDB and PostgreSQL, the buckets of instants are those of UTC unless it is a zone.
func timeBucket(c call) (term, error) {
	t, typ := c.args[1], arrow.DataType(microseconds(value.ZoneName(c.args[1].typ)))
	if t.kind() == value.KindDate && (len(c.args) < 3 || c.args[2].kind() != value.KindTimestamp) {
		typ = dateType
	}
	if slices.ContainsFunc(c.args, term.isNull) {
		return constantTerm(value.Value{}, typ, c.at), nil
	}
	b, err := bucketsOf(c)
	if err != nil {
		return term{}, err
	}
	if len(c.args) > 2 {
		more, err := c.args[2], error(nil)
		switch text, _ := more.constant(); {
		case more.hasMonths() || more.kind() == value.KindDuration:
			return b.withOffset(t, more, typ, c.at)
		case more.untyped && strings.IndexFunc(text.Text(), unicode.IsDigit) != 0:
			b.zone, err = namedZone(more)
		default:
			b.origin, err = originOf(c, more)
		}
		if err != nil {
			return term{}, err
		}
	}
	return b.bind(t, typ, c.at)
}

func bucketsOf(c call) (buckets, error) {
	width, err := intervalOf(c.args[0])
	if err != nil {
		return buckets{}, err
	}
	months, fixedMonths := width.months.constant()
	seconds, fixedSeconds := width.duration.constant()
	b := buckets{months: clamp(months, math.MaxInt32), width: seconds, origin: value.Int(function.DefaultOrigin)}
	if !fixedMonths || !fixedSeconds || months.Float() < 0 || seconds.Float() < 0 || months.Bool() == seconds.Bool() {
		return b, c.args[0].position.invalid("the width of %s must be a constant interval above zero, either of months or of days and less", c.name)
	}
	return b, nil
}

func originOf(c call, origin term) (_ value.Value, err error) {
	if origin, err = origin.asArgument(c.name, 'd'); err == nil {
		origin, err = origin.inZoneOf(c.args[1].typ)
	}
	v, fixed := origin.constant()
	if err == nil && !fixed {
		err = origin.position.invalid("the origin of %s must be a constant", c.name)
	}
	return v, err
}

// withOffset moves the start of every bucket by an interval.
func (b buckets) withOffset(t, offset term, typ arrow.DataType, at position) (_ term, err error) {
	t.typ = withZone(t.typ, "")
	if t, err = intervalArithmetic(t, "-", offset, at); err != nil {
		return term{}, err
	}
	if t, err = b.bind(t, microseconds(""), at); err != nil {
		return term{}, err
	}
	if t, err = intervalArithmetic(t, "+", offset, at); err != nil {
		return term{}, err
	}
	if value.KindOf(typ) == value.KindTimestamp {
		t.typ = withZone(t.typ, value.ZoneName(typ))
	}
	return castTerm(t, typ, at)
}

func (b buckets) bind(t term, typ arrow.DataType, at position) (term, error) {
	if !t.isInstant() {
		b.zone = clock{}
	}
	scale := int32(0)
	if !isMultiple(b.width, second) || b.months == 0 && !isMultiple(b.origin, second) {
		scale = microScale
	}
	onCalendar := isMultiple(b.width, value.Day)
	if !onCalendar && b.zone.shifts() {
		b.origin, b.zone = b.zone.Instant(b.origin), clock{}
	}
	width, widthErr := ticksOf(b.width, scale)
	origin, originErr := ticksOf(b.origin, scale)
	if err := cmp.Or(widthErr, originErr); err != nil {
		return term{}, at.wrap(err)
	} else if !isMultiple(b.width, value.UnitOf(microseconds(""))) {
		return term{}, at.invalid("the width of a bucket must be a whole number of microseconds")
	}
	var start steps
	if b.months > 0 {
		start = steps{b.zone.onDates(function.MonthBucket(b.months, origin)), function.Day, 0, b.zone}
	} else {
		start = steps{b.zone.onDates(function.Bucket(width, origin)), width, origin, b.zone}
	}
	apply, loop := start.forms(scale, scale)
	result, err := t.applyMonotonic(microseconds(value.ZoneName(typ)), at, apply, loop, b.zone.jumps())
	if result.local = t.local; err != nil || value.KindOf(typ) == value.KindTimestamp {
		return result, err
	}
	return castTerm(result, typ, at)
}

func isMultiple(v value.Value, unit value.Unit) bool {
	return value.Compare(v, unit.Round(v, value.Floor)) == 0
}
