package dataframe

import (
	"encoding/json"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/cast"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

const (
	// unnamedIndex is the column in which pyarrow sends a pandas index that has no name.
	unnamedIndex = "__index_level_0__"
	// FromRangeIndex is the position that DataFields gives to a range index, which is in no batch.
	FromRangeIndex = -1
)

// DataFields returns the fields of a stream that hold table data, and the position of each in a
// batch. It leaves out pandas' row numbers, and adds a named range index. The table is nil if it is
// yet to be made.
func (f *Pandas) DataFields(sent *arrow.Schema, table *snapshot.Schema) (fields []arrow.Field, sources []int, err error) {
	for i, field := range sent.Fields() {
		if !isRowNumber(field) || f.needsIndex() || table != nil && slices.ContainsFunc(table.Arrow().Fields(), isRowNumber) {
			fields, sources = append(fields, field), append(sources, i)
		}
	}
	if index := f.RangeIndex(sent); index != nil {
		fields, sources = append(fields, index.Field()), append(sources, FromRangeIndex)
	}
	if len(fields) == 0 {
		return nil, nil, fault.Invalid("the schema has no columns; a table needs at least one")
	}
	return fields, sources, cast.CheckFields(fields)
}

func isRowNumber(field arrow.Field) bool {
	return field.Name == unnamedIndex && arrow.IsInteger(field.Type.ID())
}

// needsIndex reports whether the unnamedIndex column is data: it is one of several levels, or it has
// a name that pyarrow could not use because another column has it.
func (f *Pandas) needsIndex() bool {
	return f != nil && (len(f.Index) > 1 || slices.ContainsFunc(f.Columns, func(c pandasColumn) bool {
		return c.Field == unnamedIndex && c.Name != nil && *c.Name != unnamedIndex
	}))
}

// RangeIndex is a pandas index of evenly spaced integers, which pyarrow sends as metadata alone.
// One with a name is data all the same: set_index makes one of consecutive ids.
type RangeIndex struct {
	Name              string
	Start, Stop, Step int64
}

// RangeIndex returns the named range index of the schema that f came from, or nil if there is none
// or a column has its name.
func (f *Pandas) RangeIndex(schema *arrow.Schema) *RangeIndex {
	if r := f.namedRange(); r != nil && !schema.HasField(r.Name) {
		return r
	}
	return nil
}

func (f *Pandas) namedRange() *RangeIndex {
	var r RangeIndex
	if f == nil || len(f.Index) != 1 || json.Unmarshal(f.Index[0], &r) != nil || r.Name == "" || r.Step == 0 {
		return nil
	}
	return &r
}

// Len returns the number of the index's values.
func (r *RangeIndex) Len() int64 {
	span := new(big.Int).Sub(big.NewInt(r.Stop), big.NewInt(r.Start))
	count, rest := span.QuoRem(span, big.NewInt(r.Step), new(big.Int))
	if rest.Sign() != 0 && (rest.Sign() > 0) == (r.Step > 0) {
		return count.Int64() + 1
	}
	return max(count.Int64(), 0)
}

// Values returns the index's values for n rows, starting at row first.
func (r *RangeIndex) Values(first, n int64) arrow.Array {
	values := make([]int64, n)
	for i := range n {
		values[i] = r.Start + (first+i)*r.Step
	}
	return vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, values)
}

// Field returns the column that the index becomes.
func (r *RangeIndex) Field() arrow.Field {
	return arrow.Field{Name: r.Name, Type: arrow.PrimitiveTypes.Int64, Nullable: true}
}
