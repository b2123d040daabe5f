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
		return p.redo(typ, t.position)
	}
	apply, loop := shiftedBy(func(local int64) int64 { return -zone.OffsetOfLocal(local) })
	return t.applyMonotonic(typ, t.position, apply, loop, clock{zone}.gapEnds)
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
	zone, err := t.zone()
	if err != nil || !zone.shifts() {
		return t, err
	}
	apply, loop := shiftedBy(zone.Offset)
	return fold(&localization{t.monotonic(t.position, apply, loop, zone.jumps()), zone.Zone}, withZone(t.typ, ""), t.position, t)
}

// localization is the evaluator of localTime. It has its own type so that shareZone can find the zone.
type localization struct {
	*monotonic
	zone value.Zone
}

// atTimeZone turns an instant into the local time of a zone, or a local time there into an instant.
func atTimeZone(t, name term, at position) (term, error) {
	zone, err := constantText(name, "a time zone")
	if err == nil {
		_, err = namedZone(name)
	}
	if err != nil {
		return term{}, err
	}
	typ := withZone(t.typ, zone)
	if typ.Unit != arrow.Nanosecond {
		typ.Unit = arrow.Microsecond
	}
	if value.ZoneName(t.typ) == "" {
		t, err = t.inZoneOf(typ)
		return term{evaluator: t.evaluator, typ: typ, position: at}, err
	}
	t, err = term{evaluator: t.evaluator, typ: typ, position: at}.localTime()
	t.typ = withZone(typ, "")
	return t, err
}
