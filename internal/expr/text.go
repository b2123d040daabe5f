package expr

import (
	"strings"

	"flightd/internal/value"
)

func (t term) asString(operator string) (term, error) {
	if t.kind() == value.KindOpaque {
		return t, t.position.invalid("%s does not take %s: %s", operator, t, opaqueHint)
	}
	t, err := t.coerceTo(stringType)
	if err == nil && t.kind() != value.KindString && t.kind() != value.KindNull {
		err = t.position.invalid("%s takes a string, not %s: use CAST(… AS VARCHAR)", operator, t)
	}
	return t, err
}

func changeCase(function string, t term, at position) (term, error) {
	t, err := t.asString(function)
	if err != nil {
		return term{}, err
	}
	change := strings.ToLower
	if function == "upper" {
		// DuckDB gives ß its capital, which Unicode's simple mapping lacks.
		change = func(s string) string { return strings.ReplaceAll(strings.ToUpper(s), "ß", "ẞ") }
	}
	return t.apply(stringType, at, func(v value.Value) (value.Value, error) { return value.Text(change(v.Text())), nil })
}

// concat joins two binaries, or any two values as strings.
func concat(a, b term, at position) (_ term, err error) {
	typ := stringType
	if a.kind() == value.KindBinary || b.kind() == value.KindBinary {
		typ = binaryType
	}
	if a, err = castTerm(a, typ, a.position); err != nil {
		return term{}, err
	}
	if b, err = castTerm(b, typ, b.position); err != nil {
		return term{}, err
	}
	return applyBinary(a, b, typ, at, func(x, y value.Value) (value.Value, error) { return value.Text(x.Text() + y.Text()), nil })
}
