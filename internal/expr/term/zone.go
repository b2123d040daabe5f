package term

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/function"
	"flightd/internal/value"
)

// A timestamp with a zone holds an instant. A date, or a timestamp with no zone, holds a local
// time, which becomes an instant in the zone of the operand that it is combined with.

// WithZone returns a timestamp type in zone, with the precision of t, a date or timestamp type.
func WithZone(t arrow.DataType, zone string) *arrow.TimestampType {
	return &arrow.TimestampType{Unit: arrow.TimeUnit(value.UnitOf(t).Scale / 3), TimeZone: zone}
}

// IsInstant reports whether t is a timestamp with a zone of its own.
func (t Term) IsInstant() bool { return value.ZoneName(t.Type) != "" && !t.Local }

// InZoneOf returns a local time as an instant in the zone of another type, if that has one.
// Other terms stay as they are.
func (t Term) InZoneOf(other arrow.DataType) (Term, error) {
	if t.Kind().Family() != value.KindTimestamp || t.IsInstant() || value.ZoneName(other) == "" {
		return t, nil
	}
	zone, err := value.ZoneOf(other)
	typ := WithZone(t.Type, value.ZoneName(other))
	switch p, isParsed := t.Evaluator.(*eval.Parsing); {
	case err != nil:
		return Term{}, t.Position.Invalid("%w, so give this time an offset", err)
	case zone.Location == time.UTC:
		return Term{Evaluator: t.Evaluator, Type: typ, Position: t.Position}, nil
	case isParsed: // Some of its strings may have an offset, which they keep.
		return reparse(p, typ, t.Position)
	}
	apply, loop := eval.ShiftedBy(func(local int64) int64 { return -zone.OffsetOfLocal(local) })
	return t.ApplyMonotonic(typ, t.Position, apply, loop, function.Clock{Zone: zone}.GapEnds)
}

// asWritten returns an instant that was written with an offset as the local time that it spells,
// which is what it means beside a date. Other terms stay as they are.
func (t Term) asWritten() (Term, error) {
	if t.offset.IsNull() {
		return t, nil
	}
	return t.Apply(WithZone(t.Type, ""), t.Position, func(v value.Value) (value.Value, error) { return value.Add(v, t.offset), nil })
}

// ShareZone reads either operand in the zone of the other, if only that one has a zone.
func ShareZone(a, b Term) (_, _ Term, err error) {
	if !a.IsInstant() && b.IsInstant() {
		b, a, err = ShareZone(b, a)
		return a, b, err
	}
	if b.Kind() == value.KindDate && !a.offset.IsNull() {
		a, err = a.asWritten()
		return a, b, err
	}
	// A constant has only an offset, so beside ts::TIMESTAMP it is read in the zone of ts.
	local, isLocalized := b.Evaluator.(*eval.Localization)
	if v, fixed := a.Constant(); fixed && isLocalized && a.IsInstant() && !b.IsInstant() && !v.IsNull() {
		return Constant(local.Zone.Local(v), TimestampType, a.Position), b, nil
	} else if a.IsInstant() {
		b, err = b.InZoneOf(a.Type)
	}
	return a, b, err
}

// LocalTime converts an instant to the local time in its zone. Other terms stay as they are.
func (t Term) LocalTime() (Term, error) {
	if !t.IsInstant() {
		return t, nil
	}
	zone, err := t.Zone()
	if err != nil || !zone.Shifts() {
		return t, err
	}
	apply, loop := eval.ShiftedBy(zone.Offset)
	return fold(&eval.Localization{Monotonic: t.Monotonic(t.Position, apply, loop, zone.Jumps()), Zone: zone.Zone}, WithZone(t.Type, ""), t.Position, t)
}

// Zone returns the zone of an instant, or UTC for another term.
func (t Term) Zone() (function.Clock, error) {
	zone, err := value.ZoneOf(t.Type)
	if err != nil {
		return function.Clock{}, t.Position.Wrap(err)
	}
	return function.Clock{Zone: zone}, nil
}
