package expr

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
)

// A timestamp with a zone holds an instant. A date, or a timestamp with no zone, holds a local
// time, which becomes an instant in the zone of the operand that it is combined with.

// withZone returns a timestamp type in zone, with the precision of t, a date or timestamp type.
func withZone(t arrow.DataType, zone string) *arrow.TimestampType {
	return &arrow.TimestampType{Unit: arrow.TimeUnit(value.UnitOf(t).Scale / 3), TimeZone: zone}
}

func (t term) isInstant() bool { return value.ZoneName(t.typ) != "" && !t.local }

// inZoneOf returns a local time as an instant in the zone of another type, if that has one.
// Other terms stay as they are.
func (t term) inZoneOf(other arrow.DataType) (term, error) {
	if t.kind().Family() != value.KindTimestamp || t.isInstant() || value.ZoneName(other) == "" {
		return t, nil
	}
	zone, err := value.ZoneOf(other)
	typ := withZone(t.typ, value.ZoneName(other))
	switch p, isParsed := t.evaluator.(*parsing); {
	case err != nil:
		return term{}, t.position.invalid("%w, so give this time an offset", err)
	case zone.Location == time.UTC:
		return term{evaluator: t.evaluator, typ: typ, position: t.position}, nil
	case isParsed: // Some of its strings may have an offset, which they keep.
		return castTerm(term{evaluator: p.operand, typ: stringType}, typ, t.position)
	}
	return t.apply(typ, t.position, func(v value.Value) (value.Value, error) { return zone.Instant(v), nil })
}

// asWritten returns an instant that was written with an offset as the local time that it spells,
// which is what it means beside a date. Other terms stay as they are.
func (t term) asWritten() (term, error) {
	if t.offset.IsNull() {
		return t, nil
	}
	return t.apply(withZone(t.typ, ""), t.position, func(v value.Value) (value.Value, error) { return value.Add(v, t.offset), nil })
}

// shareZone reads either operand in the zone of the other, if only that one has a zone.
func shareZone(a, b term) (_, _ term, err error) {
	if !a.isInstant() && b.isInstant() {
		b, a, err = shareZone(b, a)
		return a, b, err
	}
	if b.kind() == value.KindDate && !a.offset.IsNull() {
		a, err = a.asWritten()
		return a, b, err
	}
	// A constant has only an offset, so beside ts::TIMESTAMP it is read in the zone of ts.
	local, isLocalized := b.evaluator.(*localization)
	if v, fixed := a.constant(); fixed && isLocalized && a.isInstant() && !b.isInstant() && !v.IsNull() {
		return constantTerm(local.zone.Local(v), timestampType, a.position), b, nil
	} else if a.isInstant() {
		b, err = b.inZoneOf(a.typ)
	}
	return a, b, err
}

// localTime converts an instant to the local time in its zone. Other terms stay as they are.
func (t term) localTime() (term, error) {
	if !t.isInstant() {
		return t, nil
	}
	zone, err := value.ZoneOf(t.typ)
	if err != nil {
		return term{}, t.position.wrap(err)
	} else if zone.Location == time.UTC {
		return t, nil
	}
	shift := func(v value.Value) (value.Value, error) { return zone.Local(v), nil }
	return fold(&localization{t.unary(t.position, shift), zone}, withZone(t.typ, ""), t.position, t)
}

// localization is the evaluator of localTime. It has its own type so that lowerTest can invert it.
type localization struct {
	unary
	zone value.Zone
}
