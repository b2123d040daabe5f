package expr

import (
	"cmp"

	"github.com/apache/arrow-go/v18/arrow"
)

// coalesce reads its string literals as the first argument that has a type of its own.
func coalesce(args []term, at place) (_ term, err error) {
	model := args[0]
	for _, arg := range args {
		if model.class() == classNull || model.untyped && arg.class() != classNull {
			model = arg
		}
	}
	var operands []term
	for _, arg := range args {
		if arg, err = arg.meeting(model.typ); err != nil {
			return term{}, err
		}
		switch c := arg.class(); {
		case c == classNull:
			continue
		case c == classOpaque:
			return term{}, arg.place.invalid("coalesce does not take %s", arg)
		case c.family() != model.class().family():
			return term{}, arg.place.invalid("coalesce cannot mix %s with %s", model, arg)
		}
		operands = append(operands, arg)
	}
	if len(operands) == 0 {
		return model, nil
	}
	zoned := zoneAmong(operands)
	for i := range operands {
		if operands[i], err = operands[i].inZoneOf(zoned); err != nil {
			return term{}, err
		}
	}
	typ := commonType(operands)
	if zoneName(zoned) != "" {
		typ = withZone(typ, zoneName(zoned))
	}
	for i := 0; i < len(operands) && classOf(typ) == classFloat; i++ {
		if operands[i], err = operands[i].asFloat(typ); err != nil {
			return term{}, err
		}
	}
	t, err := derive(&coalescence{scalars(operands)}, typ, at, operands...)
	for _, operand := range operands {
		t.categories = cmp.Or(t.categories, operand.categories)
	}
	return t, err
}

// zoneAmong returns the type of the first instant that is no constant, else of any instant, else null.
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
	if terms[0].class().isNumber() {
		return exactTypeOf(terms...)
	}
	finest := terms[0]
	for _, t := range terms[1:] {
		if t.class() != finest.class() {
			return timestampType
		} else if unitOf(t.typ).scale > unitOf(finest.typ).scale {
			finest = t
		}
	}
	if finest.class() == classBinary {
		return binaryType
	}
	return finest.typ
}
