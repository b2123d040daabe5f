package expr

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
)

// A timestamp with a zone holds an instant. A date, or a timestamp with no zone, holds a local
// time, which becomes an instant in the zone of whatever it meets.

func zoneName(t arrow.DataType) string {
	if t, ok := t.(*arrow.TimestampType); ok {
		return t.TimeZone
	}
	return ""
}

// withZone returns the timestamp type in a zone that has the digits of a date or timestamp type.
func withZone(t arrow.DataType, zone string) *arrow.TimestampType {
	return &arrow.TimestampType{Unit: arrow.TimeUnit(unitOf(t).scale / 3), TimeZone: zone}
}

func zoneOf(t arrow.DataType) (value.Zone, error) {
	if zoneName(t) == "" {
		return value.Zone{Location: time.UTC}, nil
	}
	return value.ZoneOf(t.(*arrow.TimestampType))
}

func (t term) isInstant() bool { return zoneName(t.typ) != "" && !t.local }

func (v Value) seconds() int64 { return v.rescale(0, down).bits }

func instantAt(zone value.Zone, local Value) Value {
	return subtractExact(local, exact(zone.OffsetOf(local.seconds()), 0))
}

// inZoneOf returns a local time as an instant in the zone of another type, if that has one.
// Other terms stay as they are.
func (t term) inZoneOf(other arrow.DataType) (term, error) {
	if t.class().family() != classTimestamp || t.isInstant() || zoneName(other) == "" {
		return t, nil
	}
	zone, err := zoneOf(other)
	typ := withZone(t.typ, zoneName(other))
	switch p, isParsed := t.scalar.(*parsing); {
	case err != nil:
		return term{}, t.place.invalid("%w, so give this time an offset", err)
	case zone.Location == time.UTC:
		return term{scalar: t.scalar, typ: typ, place: t.place}, nil
	case isParsed: // Some of its strings may have an offset, which they keep.
		return cast(term{scalar: p.operand, typ: stringType}, typ, t.place)
	}
	return t.mapped(typ, t.place, func(v Value) (Value, error) { return instantAt(zone, v), nil })
}

// shareZone reads either operand in the zone of the other, if only that one has a zone.
func shareZone(a, b term) (_, _ term, err error) {
	if a.isInstant() {
		b, err = b.inZoneOf(a.typ)
	} else if b.isInstant() {
		a, err = a.inZoneOf(b.typ)
	}
	return a, b, err
}

// localTime returns what the clocks of its zone show at an instant. Other terms stay as they are.
func (t term) localTime() (term, error) {
	if !t.isInstant() {
		return t, nil
	}
	zone, err := zoneOf(t.typ)
	if err != nil {
		return term{}, t.place.wrap(err)
	} else if zone.Location == time.UTC {
		return t, nil
	}
	shift := func(v Value) (Value, error) { return addExact(v, exact(zone.OffsetAt(v.seconds()), 0)), nil }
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
	var flips []Value
	for _, cut := range s.cuts {
		before, after, at := zone.Change(cut.seconds())
		first, second, change := subtractExact(cut, exact(before, 0)), subtractExact(cut, exact(after, 0)), exact(at, 0)
		flips = append(flips, slices.MinFunc([]Value{first, change}, Compare), change, slices.MaxFunc([]Value{second, change}, Compare))
	}
	slices.SortFunc(flips, Compare)
	instants := Set{start: s.start}
	for _, flip := range flips {
		instants.flip(flip)
	}
	return instants
}
