package expr

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
)

// coalesce binds coalesce(args...). String literals take the type of the first typed argument.
func coalesce(args []term, at position) (_ term, err error) {
	model := args[0]
	for _, arg := range args {
		if model.kind() == value.KindNull || model.untyped && arg.kind() != value.KindNull {
			model = arg
		}
	}
	var operands []term
	for _, arg := range args {
		if arg, err = arg.coerceTo(model.typ); err != nil {
			return term{}, err
		}
		switch c := arg.kind(); {
		case c == value.KindNull:
			continue
		case c == value.KindOpaque:
			return term{}, arg.position.invalid("coalesce does not take %s", arg)
		case c.Family() != model.kind().Family():
			return term{}, arg.position.invalid("coalesce cannot mix %s with %s", model, arg)
		}
		operands = append(operands, arg)
	}
	if len(operands) == 0 {
		return model, nil
	}
	hasZone := slices.ContainsFunc(operands, func(t term) bool { return t.isInstant() && t.offset.IsNull() })
	for i := 0; i < len(operands) && model.kind() == value.KindDate && !hasZone; i++ {
		if operands[i], err = operands[i].asWritten(); err != nil {
			return term{}, err
		}
	}
	zoned := zoneAmong(operands)
	for i := range operands {
		if operands[i], err = operands[i].inZoneOf(zoned); err != nil {
			return term{}, err
		}
	}
	typ := commonType(operands)
	if value.ZoneName(zoned) != "" {
		typ = withZone(typ, value.ZoneName(zoned))
	}
	for i := 0; i < len(operands) && value.KindOf(typ) == value.KindFloat; i++ {
		if operands[i], err = operands[i].asFloat(typ); err != nil {
			return term{}, err
		}
	}
	t, err := fold(&coalescence{evaluators(operands), typ}, typ, at, operands...)
	for _, operand := range operands {
		t.categories = cmp.Or(t.categories, operand.categories)
	}
	return t, err
}

// zoneAmong returns the type whose zone the result takes: that of the first instant that is not a
// constant, or else of the last instant. With no instant it returns the null type.
func zoneAmong(terms []term) (zoned arrow.DataType) {
	zoned = arrow.Null
	for _, t := range terms {
		if _, fixed := t.constant(); t.isInstant() && !fixed {
			return t.typ
		} else if t.isInstant() {
			zoned = t.typ
		}
	}
	return zoned
}

// commonType returns a type for the values of terms of one family.
func commonType(terms []term) arrow.DataType {
	if typ := floatTypeOf(terms...); typ != nil {
		return typ
	}
	if terms[0].kind().IsNumber() {
		return exactTypeOf(terms...)
	}
	finest := terms[0]
	for _, t := range terms[1:] {
		if t.kind() != finest.kind() {
			return timestampType
		} else if value.UnitOf(t.typ).Scale > value.UnitOf(finest.typ).Scale {
			finest = t
		}
	}
	if finest.kind() == value.KindBinary {
		return binaryType
	}
	return finest.typ
}
