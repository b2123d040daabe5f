package term

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// CompareRows binds a comparison of row values, by tests of their parts.
func CompareRows(a []Term, o predicate.Comparison, b []Term, at syntax.Position) (Term, error) {
	if len(a) != len(b) || len(a) == 0 {
		return Term{}, at.Invalid("cannot compare a row of %d values with one of %d", len(a), len(b))
	} else if err := CheckRowWidth(a, at); err != nil {
		return Term{}, err
	}
	same := make([]Term, len(a))
	for i := range a {
		var err error
		if same[i], err = Is(a[i], b[i], at); err != nil {
			return Term{}, err
		}
	}
	if o == o.Mirror() {
		all, err := Connect(predicate.And, at, same...)
		if err != nil || o == predicate.Equal {
			return all, err
		}
		return Not(all, at)
	}
	if o&predicate.Greater != 0 {
		a, b = b, a
	}
	// From the last part to the first: a[i] < b[i] OR (a[i] is b[i] AND the rest).
	rest := Constant(value.Bool(o&predicate.Equal != 0), BooleanType, at)
	for i := len(a) - 1; i >= 0; i-- {
		below, err := isBelow(a[i], b[i], at)
		if err == nil {
			rest, err = Connect(predicate.And, at, same[i], rest)
		}
		if err == nil {
			rest, err = Connect(predicate.Or, at, below, rest)
		}
		if err != nil {
			return Term{}, err
		}
	}
	return rest, nil
}

// isBelow is a < b where NULL is above every value.
func isBelow(a, b Term, at syntax.Position) (Term, error) {
	less, err := Compare(a, predicate.Less, b, at)
	if err != nil {
		return Term{}, err
	}
	// Tests of a constant cannot fail.
	less, _ = isTrue(less, at)
	hasLeft, _ := InSet(a, predicate.Set{}.Complement(), value.Bool(false), at)
	lacksRight, _ := isNull(b, at)
	beforeNull, _ := Connect(predicate.And, at, hasLeft, lacksRight)
	return Connect(predicate.Or, at, less, beforeNull)
}

// maxRowValues is the number of bits in which a vector.TupleSet marks the nulls of a row.
const maxRowValues = 64

// CheckRowWidth refuses a row value that has too many parts.
func CheckRowWidth(row []Term, at syntax.Position) error {
	if len(row) > maxRowValues {
		return at.Invalid("a row has at most %d values", maxRowValues)
	}
	return nil
}

// InRows tests whether a batch, which has a column for each of the parts, has their row. Each part is
// first tested against its own column, which can skip files. That changes no result: where the test of
// the whole row is TRUE or NULL, those of its parts are at least that.
func InRows(parts []Term, batch vec.Batch, at syntax.Position) (_ Term, err error) {
	var tests []Term
	columns, scales := make([][]value.Value, len(parts)), make([]int32, len(parts))
	for i, a := range batch.Columns {
		if parts[i], columns[i], scales[i], err = alignItems(parts[i], a, at); err != nil {
			return Term{}, err
		}
		among, err := inValues(parts[i], columns[i], at)
		if err != nil {
			return Term{}, err
		}
		tests = append(tests, among)
	}
	if batch.Rows == 0 {
		return Constant(value.Bool(false), BooleanType, at), nil
	} else if len(parts) > 1 {
		whole, err := fold(&eval.TupleTest{Operands: evaluators(parts), Set: vector.NewTupleSet(columns, scales)}, BooleanType, at, parts...)
		if err != nil {
			return Term{}, err
		}
		tests = append(tests, whole)
	}
	return Connect(predicate.And, at, tests...)
}

// alignItems is align for t and all the values of an array. It also returns the larger of their scales.
func alignItems(t Term, a arrow.Array, at syntax.Position) (_ Term, values []value.Value, scale int32, err error) {
	t, items, err := align(t, itemTerm(a.DataType(), at), at)
	if err != nil {
		return t, nil, 0, err
	}
	values, err = eval.MapItems(items.Evaluator, a)
	return t, values, max(t.Scale(), items.Scale()), err
}

// inValues binds t IN (values...), for values that are aligned with t.
func inValues(t Term, values []value.Value, at syntax.Position) (Term, error) {
	known := slices.DeleteFunc(slices.Clone(values), value.Value.IsNull)
	among, err := InSet(t, predicate.Points(known, t.Scale()), value.Value{}, at)
	if err != nil || len(known) == len(values) {
		return among, err
	}
	return Connect(predicate.Or, at, among, Null(BooleanType, at))
}
