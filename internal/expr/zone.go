package expr

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
)

// A timestamp with a zone holds an instant. A date, or a timestamp with no zone, holds a local
// time, which becomes an instant in the zone of whatever it meets.

// withZone returns the timestamp type in a zone that has the digits of a date or timestamp type.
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
	switch p, isParsed := t.scalar.(*parsing); {
	case err != nil:
		return term{}, t.place.invalid("%w, so give this time an offset", err)
	case zone.Location == time.UTC:
		return term{scalar: t.scalar, typ: typ, place: t.place}, nil
	case isParsed: // Some of its strings may have an offset, which they keep.
		return cast(term{scalar: p.operand, typ: stringType}, typ, t.place)
	}
	return t.mapped(typ, t.place, func(v value.Value) (value.Value, error) { return zone.Instant(v), nil })
}

// shareZone reads either operand in the zone of the other, if only that one has a zone.
func shareZone(a, b term) (_, _ term, err error) {
	if !a.isInstant() && b.isInstant() {
		b, a, err = shareZone(b, a)
		return a, b, err
	}
	inner := b.scalar
	if date, ok := inner.(*truncation); ok {
		inner = date.operand
	}
	// A constant has only an offset, so beside ts::DATE it is read in the zone of ts.
	local, isLocalized := inner.(*localization)
	if v, fixed := a.constant(); fixed && isLocalized && a.isInstant() && !b.isInstant() && !v.IsNull() {
		return constantTerm(local.zone.Local(v), timestampType, a.place), b, nil
	} else if a.isInstant() {
		b, err = b.inZoneOf(a.typ)
	}
	return a, b, err
}

// localTime returns what the clocks of its zone show at an instant. Other terms stay as they are.
func (t term) localTime() (term, error) {
	if !t.isInstant() {
		return t, nil
	}
	zone, err := value.ZoneOf(t.typ)
	if err != nil {
		return term{}, t.place.wrap(err)
	} else if zone.Location == time.UTC {
		return t, nil
	}
	shift := func(v value.Value) (value.Value, error) { return zone.Local(v), nil }
	return derive(&localization{mapping{t.scalar, shift, t.place}, zone}, withZone(t.typ, ""), t.place, t)
}

// localization is the mapping of localTime, which lowering sees through.
type localization struct {
	mapping
	zone value.Zone
}

// instants returns the instants whose local times are in the set.
//
// Local time is at or past a cut from cut-before until the clocks change, and again from
// cut-after once they have. So each cut becomes three flips, of which two cancel unless the
// clocks go back across it.
func (s Set) instants(zone value.Zone) Set {
	var flips []value.Value
	for _, cut := range s.cuts {
		before, after, at := zone.Change(cut.Seconds())
		first, second, change := value.Subtract(cut, value.Int(before)), value.Subtract(cut, value.Int(after)), value.Int(at)
		flips = append(flips, slices.MinFunc([]value.Value{first, change}, value.Compare), change, slices.MaxFunc([]value.Value{second, change}, value.Compare))
	}
	slices.SortFunc(flips, value.Compare)
	instants := Set{start: s.start}
	for _, flip := range flips {
		instants.flip(flip)
	}
	return instants
}
