package sorter

import (
	"slices"
	"sync"

	"flightd/internal/column"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Threshold is the keys of a row that has at least the limit's number of rows at or before it. So a row that does
// not come strictly before it is not needed. It is immutable, and a nil Threshold lets every row pass.
type Threshold struct {
	keys   []Key
	values []value.Value
	// filter selects the rows that come before it. Its fields' ids are positions in a sorter's batches.
	filter func() *predicate.Filter
}

// Threshold returns the tightest threshold so far, or nil. It is safe for concurrent use.
func (s *Sorter) Threshold() *Threshold { return s.threshold.Load() }

// tighten makes a row the threshold, unless the present one comes before it.
func (s *Sorter) tighten(b vec.Batch, row int) {
	t := &Threshold{keys: s.keys, values: s.keysOf(b, row)}
	if old := s.Threshold(); old != nil && s.compare(old.values, t.values) <= 0 {
		return
	}
	t.filter = sync.OnceValue(func() *predicate.Filter {
		var in column.Inputs
		inputs := make([]column.Input, len(s.keys))
		for i, key := range s.keys {
			field := column.Field{ID: int32(key.Column), Type: s.types[key.Column]}
			inputs[i] = in.Add([]column.Field{field}, field.Column())
		}
		return predicate.NewFilter(in, t.Condition(inputs))
	})
	s.threshold.Store(t)
}

// Condition returns the condition that a row comes before t. inputs has the column of each key.
//
// For ascending keys a and b, and a threshold of (1, 2), it is a <= 1 AND (a < 1 OR b < 2). So one test of the
// first key rejects most rows.
func (t *Threshold) Condition(inputs []column.Input) *predicate.Condition {
	before := predicate.Constant(false)
	for i, key := range slices.Backward(t.keys) {
		before = predicate.Join(predicate.Or, []*predicate.Condition{key.before(inputs[i], t.values[i], 0), before})
		before = predicate.Join(predicate.And, []*predicate.Condition{key.before(inputs[i], t.values[i], predicate.Equal), before})
	}
	return before
}

// before returns the condition that a column's value comes before v. orEqual is predicate.Equal or 0.
func (k Key) before(in column.Input, v value.Value, orEqual predicate.Comparison) *predicate.Condition {
	if v.IsNull() {
		var values predicate.Set
		if !k.NullsFirst {
			values = values.Complement()
		}
		return predicate.NewWithin(in, values, orEqual != 0)
	}
	comparison := predicate.Less | orEqual
	if k.Descending {
		comparison = comparison.Mirror()
	}
	return predicate.NewWithin(in, predicate.Comparing(comparison, v, value.UnitOf(in.Type).Scale), k.NullsFirst)
}

// keep returns the rows of b that come before t.
func (t *Threshold) keep(b vec.Batch) (vec.Batch, error) {
	if t == nil {
		return b, nil
	}
	filter, keys := t.filter(), vec.Batch{Rows: b.Rows}
	for _, field := range filter.Fields() {
		keys.Columns = append(keys.Columns, b.Columns[field.ID])
	}
	rows, err := filter.Select(vec.ColumnsOf(keys), nil)
	switch len(rows) {
	case 0:
		return vec.Batch{}, err
	case b.Rows:
		return b, nil
	}
	return b.Take(rows), nil
}

// Compare returns a negative number if a comes before b in the key's order, and 0 if they are equal.
func (k Key) Compare(a, b value.Value) int {
	reversed := k.Descending
	if a.IsNull() || b.IsNull() {
		reversed = !k.NullsFirst
	}
	if reversed {
		return value.Compare(b, a)
	}
	return value.Compare(a, b)
}

// compare orders two results of keysOf.
func (s *Sorter) compare(a, b []value.Value) int {
	for i, key := range s.keys {
		if order := key.Compare(a[i], b[i]); order != 0 {
			return order
		}
	}
	return 0
}

// keysOf returns a copy of a row's keys.
func (s *Sorter) keysOf(b vec.Batch, row int) []value.Value {
	values := make([]value.Value, len(s.keys))
	for i, key := range s.keys {
		values[i] = value.At(b.Columns[key.Column], row)
	}
	return values
}
