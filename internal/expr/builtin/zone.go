package builtin

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/term"
	"flightd/internal/value"
)

// namedZone returns the zone that a string names.
func namedZone(name term.Term) (function.Clock, error) {
	text, err := constantText(name, "a time zone")
	if err != nil {
		return function.Clock{}, err
	} else if text == "" {
		return function.Clock{}, name.Position.Invalid("unknown time zone: its name is empty")
	}
	name.Type = microseconds(text)
	return name.Zone()
}

// atTimeZone turns an instant into the local time of a zone, or a local time there into an instant.
func atTimeZone(t, name term.Term, at syntax.Position) (term.Term, error) {
	zone, err := constantText(name, "a time zone")
	if err == nil {
		_, err = namedZone(name)
	}
	if err != nil {
		return term.Term{}, err
	}
	typ := term.WithZone(t.Type, zone)
	if typ.Unit != arrow.Nanosecond {
		typ.Unit = arrow.Microsecond
	}
	if value.ZoneName(t.Type) == "" {
		t, err = t.InZoneOf(typ)
		return term.Term{Evaluator: t.Evaluator, Type: typ, Position: at}, err
	}
	t, err = term.Term{Evaluator: t.Evaluator, Type: typ, Position: at}.LocalTime()
	t.Type = term.WithZone(typ, "")
	return t, err
}
