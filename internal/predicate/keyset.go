package predicate

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/value"
)

// KeySet collects the keys of an upsert. It is not safe for concurrent use.
type KeySet struct {
	fields []column.Field
	rows   map[value.Key]int // the row that had each key
	values [][]value.Value   // of each field
}

// NewKeySet returns an empty set of keys over distinct, orderable top-level columns.
func NewKeySet(fields []column.Field) *KeySet {
	return &KeySet{fields, map[value.Key]int{}, make([][]value.Value, len(fields))}
}

// Add adds the key of each row of columns, which follow the fields. It refuses a key that
// holds a null or was added before. Rows count from 0, over all calls.
func (k *KeySet) Add(columns []arrow.Array) error {
	var key []byte
	for row := range columns[0].Len() {
		for i, a := range columns {
			v := value.At(a, row)
			if v.IsNull() {
				return fault.Invalid("row %d has a null in its key (%s): an upsert needs every key column", len(k.rows), k.describe(columns, row))
			}
			k.values[i] = append(k.values[i], v)
		}
		key = value.AppendKey(key[:0], columns, row)
		if first, repeated := k.rows[value.Key(key)]; repeated {
			return fault.Invalid("row %d repeats the key of row %d (%s): an upsert takes each key once", len(k.rows), first, k.describe(columns, row))
		}
		k.rows[value.Key(key)] = len(k.rows)
	}
	return nil
}

// Rows returns the row that added each key of columns. Every key must be in the set.
func (k *KeySet) Rows(columns []arrow.Array) []int32 {
	var key []byte
	rows := make([]int32, columns[0].Len())
	for i := range rows {
		key = value.AppendKey(key[:0], columns, i)
		rows[i] = int32(k.rows[value.Key(key)])
	}
	return rows
}

func (k *KeySet) describe(columns []arrow.Array, row int) string {
	parts := make([]string, len(columns))
	for i, a := range columns {
		parts[i] = k.fields[i].Name + " = " + value.View(a, row).Describe(a.DataType())
	}
	return strings.Join(parts, ", ")
}

// Filter returns the filter for rows whose key is in the set, with the set's fields in order.
// The filter shares the set's memory, so no Add may follow.
func (k *KeySet) Filter() *Filter {
	var in column.Inputs
	var terms []*Condition
	slots := make([]int, len(k.fields))
	for i, field := range k.fields {
		slots[i] = i
		terms = append(terms, NewWithin(in.Add(k.fields, field.Column()), Points(k.values[i], value.UnitOf(field.Type).Scale), false))
	}
	if len(k.fields) > 1 {
		// The tests of single columns also pass other combinations of their values, so check the whole key.
		terms = append(terms, NewOpaque(keySelector(slots, k.rows, true)))
	}
	return NewFilter(in, Join(And, terms))
}
