package expr

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/syntax"
	"flightd/internal/predicate"
	"flightd/internal/value"
)

// unify converts the alternatives of an operator, such as the results of a CASE, so that one type
// holds them all. String literals take the type of the first that has one.
func unify(operator string, args []term) (_ []term, typ arrow.DataType, err error) {
	model := constantTerm(value.Value{}, arrow.Null, position{})
	for _, arg := range args {
		if model.kind() == value.KindNull || model.untyped && arg.kind() != value.KindNull {
			model = arg
		}
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if args[i], err = arg.coerceTo(model.typ); err != nil {
			return nil, nil, err
		} else if k := args[i].kind(); k != value.KindNull && k.Family() != model.kind().Family() {
			return nil, nil, arg.position.invalid("%s cannot mix %s with %s", operator, model, args[i])
		}
	}
	switch model.kind() {
	case value.KindNull:
		return args, arrow.Null, nil
	case value.KindOpaque:
		if typ, err = nestedType(operator, withTypes(args)); err == nil {
			err = convertAll(args, func(t term) (term, error) { return castTerm(t, typ, t.position) })
		}
		return args, typ, err
	}
	hasZone := slices.ContainsFunc(args, func(t term) bool { return t.isInstant() && t.offset.IsNull() })
	if model.kind() == value.KindDate && !hasZone {
		err = convertAll(args, term.asWritten)
	}
	zoned := zoneAmong(args)
	if err = cmp.Or(err, convertAll(args, func(t term) (term, error) { return t.inZoneOf(zoned) })); err != nil {
		return nil, nil, err
	}
	if typ = commonType(withTypes(args)); value.ZoneName(zoned) != "" {
		typ = withZone(typ, value.ZoneName(zoned))
	} else if value.KindOf(typ) == value.KindFloat {
		err = convertAll(args, func(t term) (term, error) { return t.asFloat(typ) })
	}
	return args, typ, err
}

// withTypes leaves out the NULLs that have no type.
func withTypes(terms []term) []term {
	return slices.DeleteFunc(slices.Clone(terms), func(t term) bool { return t.kind() == value.KindNull })
}

func convertAll(terms []term, convert func(term) (term, error)) error {
	for i, t := range terms {
		converted, err := convert(t)
		if err != nil {
			return err
		}
		terms[i] = converted
	}
	return nil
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

// coalesce binds coalesce(args...).
func coalesce(args []term, at position) (term, error) {
	args, typ, err := unify("coalesce", args)
	if args = slices.DeleteFunc(args, term.isNull); err != nil || len(args) == 0 {
		return constantTerm(value.Value{}, typ, at), err
	}
	t, err := fold(&coalescence{evaluators(args), typ}, typ, at, args...)
	for _, arg := range args {
		t.categories = cmp.Or(t.categories, arg.categories)
	}
	return t, err
}

// caseOf binds either form of CASE.
func caseOf(kind syntax.Kind, args []term, at position) (_ term, err error) {
	subject, otherwise := args[0], args[len(args)-1]
	if kind == syntax.SimpleCase {
		args = args[1:]
	}
	var conditions, results []term
	for pair := range slices.Chunk(args[:len(args)-1], 2) {
		when := pair[0]
		if kind == syntax.SimpleCase {
			when, err = compare(subject, predicate.Equal, when, when.position)
		} else {
			when, err = when.asPredicate()
		}
		if err != nil {
			return term{}, err
		}
		conditions, results = append(conditions, when), append(results, pair[1])
	}
	return choose(conditions, append(results, otherwise), at)
}

// choose returns the result of the first condition that is TRUE, or else the last result.
func choose(conditions, results []term, at position) (term, error) {
	results, typ, err := unify("CASE", results)
	if err != nil || typ.ID() == arrow.NULL {
		return constantTerm(value.Value{}, typ, at), err
	}
	t, err := fold(&choice{evaluators(conditions), evaluators(results), typ}, typ, at, slices.Concat(conditions, results)...)
	t.categories = sharedCategories(results)
	return t, err
}

// nullIf binds nullif(a, b).
func nullIf(a, b term, at position) (term, error) {
	same, err := compare(a, predicate.Equal, b, at)
	if err != nil {
		return term{}, err
	}
	return choose([]term{same}, []term{constantTerm(value.Value{}, arrow.Null, at), a}, at)
}

// extremeOf binds greatest or least, which ignore NULLs.
func extremeOf(name string, args []term, at position) (term, error) {
	order := predicate.Greater
	if name == "least" {
		order = predicate.Less
	}
	args, typ, err := unify(name, args)
	if args = slices.DeleteFunc(args, term.isNull); err != nil || len(args) == 0 {
		return constantTerm(value.Value{}, typ, at), err
	} else if !value.Orderable(typ) {
		return term{}, at.invalid("%s does not take %s: %s", name, args[0], opaqueHint)
	}
	pick := func(args []term, typ arrow.DataType) (term, error) {
		both := term{typ: typ}
		return fold(&extreme{evaluators(args), comparisonOf(both, order, both, at), typ}, typ, at, args...)
	}
	ordered, err := widestCategories(at, args...)
	if err != nil {
		return term{}, err
	} else if ordered == nil {
		return pick(args, typ)
	}
	if err := convertAll(args, ordered.ranks); err != nil {
		return term{}, err
	}
	rank, err := pick(args, integerType)
	if err != nil {
		return term{}, err
	}
	return ordered.valuesOf(rank)
}
