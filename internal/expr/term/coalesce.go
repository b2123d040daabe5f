package term

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/syntax"
	"flightd/internal/predicate"
	"flightd/internal/value"
)

// unify converts the alternatives of an operator, such as the results of a CASE, so that one type
// holds them all. String literals take the type of the first that has one.
func unify(operator string, args []Term) (_ []Term, typ arrow.DataType, err error) {
	model := Null(arrow.Null, syntax.Position{})
	for _, arg := range args {
		if model.Kind() == value.KindNull || model.Untyped && arg.Kind() != value.KindNull {
			model = arg
		}
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if args[i], err = arg.CoerceTo(model.Type); err != nil {
			return nil, nil, err
		} else if k := args[i].Kind(); k != value.KindNull && k.Family() != model.Kind().Family() {
			return nil, nil, arg.Position.Invalid("%s cannot mix %s with %s", operator, model, args[i])
		}
	}
	switch model.Kind() {
	case value.KindNull:
		return args, arrow.Null, nil
	case value.KindOpaque:
		if typ, err = nestedType(operator, withTypes(args)); err == nil {
			err = ConvertAll(args, func(t Term) (Term, error) { return Cast(t, typ, t.Position) })
		}
		return args, typ, err
	}
	hasZone := slices.ContainsFunc(args, func(t Term) bool { return t.IsInstant() && t.offset.IsNull() })
	if model.Kind() == value.KindDate && !hasZone {
		err = ConvertAll(args, Term.asWritten)
	}
	zoned := zoneAmong(args)
	if err = cmp.Or(err, ConvertAll(args, func(t Term) (Term, error) { return t.InZoneOf(zoned) })); err != nil {
		return nil, nil, err
	}
	if typ = commonType(withTypes(args)); value.ZoneName(zoned) != "" {
		typ = WithZone(typ, value.ZoneName(zoned))
	} else if value.KindOf(typ) == value.KindFloat {
		err = ConvertAll(args, func(t Term) (Term, error) { return t.asFloat(typ) })
	}
	return args, typ, err
}

// withTypes leaves out the NULLs that have no type.
func withTypes(terms []Term) []Term {
	return slices.DeleteFunc(slices.Clone(terms), func(t Term) bool { return t.Kind() == value.KindNull })
}

// ConvertAll replaces each term by its conversion, and stops at the first error.
func ConvertAll(terms []Term, convert func(Term) (Term, error)) error {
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
func zoneAmong(terms []Term) (zoned arrow.DataType) {
	zoned = arrow.Null
	for _, t := range terms {
		if _, fixed := t.Constant(); t.IsInstant() && !fixed {
			return t.Type
		} else if t.IsInstant() {
			zoned = t.Type
		}
	}
	return zoned
}

// Coalesce binds coalesce(args...).
func Coalesce(args []Term, at syntax.Position) (Term, error) {
	args, typ, err := unify("coalesce", args)
	if args = slices.DeleteFunc(args, Term.IsNull); err != nil || len(args) == 0 {
		return Null(typ, at), err
	}
	t, err := fold(&eval.Coalescence{Operands: evaluators(args), Type: typ}, typ, at, args...)
	for _, arg := range args {
		t.Categories = cmp.Or(t.Categories, arg.Categories)
	}
	return t, err
}

// Case binds either form of CASE.
func Case(kind syntax.Kind, args []Term, at syntax.Position) (_ Term, err error) {
	subject, otherwise := args[0], args[len(args)-1]
	if kind == syntax.SimpleCase {
		args = args[1:]
	}
	var conditions, results []Term
	for pair := range slices.Chunk(args[:len(args)-1], 2) {
		when := pair[0]
		if kind == syntax.SimpleCase {
			when, err = Compare(subject, predicate.Equal, when, when.Position)
		} else {
			when, err = when.AsPredicate()
		}
		if err != nil {
			return Term{}, err
		}
		conditions, results = append(conditions, when), append(results, pair[1])
	}
	return choose(conditions, append(results, otherwise), at)
}

// choose returns the result of the first condition that is TRUE, or else the last result.
func choose(conditions, results []Term, at syntax.Position) (Term, error) {
	results, typ, err := unify("CASE", results)
	if err != nil || typ.ID() == arrow.NULL {
		return Null(typ, at), err
	}
	t, err := fold(&eval.Choice{Conditions: evaluators(conditions), Results: evaluators(results), Type: typ}, typ, at, slices.Concat(conditions, results)...)
	t.Categories = sharedCategories(results)
	return t, err
}

// NullIf binds nullif(a, b).
func NullIf(a, b Term, at syntax.Position) (Term, error) {
	same, err := Compare(a, predicate.Equal, b, at)
	if err != nil {
		return Term{}, err
	}
	return choose([]Term{same}, []Term{Null(arrow.Null, at), a}, at)
}

// Extreme binds greatest or least, which ignore NULLs.
func Extreme(name string, args []Term, at syntax.Position) (Term, error) {
	order := predicate.Greater
	if name == "least" {
		order = predicate.Less
	}
	args, typ, err := unify(name, args)
	if args = slices.DeleteFunc(args, Term.IsNull); err != nil || len(args) == 0 {
		return Null(typ, at), err
	} else if !value.Orderable(typ) {
		return Term{}, at.Invalid("%s does not take %s: %s", name, args[0], OpaqueHint)
	}
	pick := func(args []Term, typ arrow.DataType) (Term, error) {
		both := Term{Type: typ}
		return fold(&eval.Extreme{Operands: evaluators(args), Beats: comparisonOf(both, order, both, at), Type: typ}, typ, at, args...)
	}
	ordered, err := widestCategories(at, args...)
	if err != nil {
		return Term{}, err
	} else if ordered == nil {
		return pick(args, typ)
	}
	if err := ConvertAll(args, func(t Term) (Term, error) { return ToRanks(ordered, t) }); err != nil {
		return Term{}, err
	}
	rank, err := pick(args, IntegerType)
	if err != nil {
		return Term{}, err
	}
	return fromRanks(ordered, rank)
}
