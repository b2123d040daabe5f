package conform

import (
	"encoding/json"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

const (
	// unnamedIndex is the column in which pyarrow sends a pandas index that has no name.
	unnamedIndex = "__index_level_0__"
	// fromLabels is the source of the column that a rangeIndex stands for.
	fromLabels = -1
)

// dataFields returns the fields that hold table data, and the position of each in a batch.
// The table is nil if it is yet to be made.
func dataFields(sent *arrow.Schema, frame *frame, table *snapshot.Schema) (fields []arrow.Field, sources []int, err error) {
	for i, field := range sent.Fields() {
		if !isRowNumber(field) || frame.needsIndex() || table != nil && slices.ContainsFunc(table.Arrow().Fields(), isRowNumber) {
			fields, sources = append(fields, field), append(sources, i)
		}
	}
	if labels := frame.labels(); labels != nil && !sent.HasField(labels.Name) {
		fields = append(fields, arrow.Field{Name: labels.Name, Type: arrow.PrimitiveTypes.Int64, Nullable: true})
		sources = append(sources, fromLabels)
	}
	if len(fields) == 0 {
		return nil, nil, fault.Invalid("the schema has no columns; a table needs at least one")
	}
	return fields, sources, checkFields(fields)
}

func isRowNumber(field arrow.Field) bool {
	return field.Name == unnamedIndex && arrow.IsInteger(field.Type.ID())
}

// needsIndex reports whether the first level of the index means something: it has a name (one
// that a column has too), or is one of several.
func (f *frame) needsIndex() bool {
	return f != nil && (len(f.Index) > 1 || slices.ContainsFunc(f.Columns, func(c frameColumn) bool {
		return c.Field == unnamedIndex && c.Name != nil && *c.Name != unnamedIndex
	}))
}

// rangeIndex is a pandas index of evenly spaced integers, which pyarrow sends as metadata alone.
// One with a name is data all the same: set_index makes one of consecutive ids.
type rangeIndex struct {
	Name              string
	Start, Stop, Step int64
}

// labels returns the frame's named range index, if it has one.
func (f *frame) labels() *rangeIndex {
	var r rangeIndex
	if f == nil || len(f.Index) != 1 || json.Unmarshal(f.Index[0], &r) != nil || r.Name == "" || r.Step == 0 {
		return nil
	}
	return &r
}

func (r *rangeIndex) count() int64 {
	span := new(big.Int).Sub(big.NewInt(r.Stop), big.NewInt(r.Start))
	count, rest := span.QuoRem(span, big.NewInt(r.Step), new(big.Int))
	if rest.Sign() != 0 && (rest.Sign() > 0) == (r.Step > 0) {
		return count.Int64() + 1
	}
	return max(count.Int64(), 0)
}

// slice returns the labels of n rows.
func (r *rangeIndex) slice(first, n int64, allowance *allowance) (arrow.ArrayData, error) {
	if first+n > r.count() {
		return nil, r.mismatch()
	}
	if err := allowance.spend(8 * n); err != nil {
		return nil, err
	}
	labels := make([]int64, n)
	for i := range n {
		labels[i] = r.Start + (first+i)*r.Step
	}
	return vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, labels).Data(), nil
}

func (r *rangeIndex) mismatch() error {
	return fault.Invalid("the pandas index %q was sent as a range of %d values, and the stream has another number of rows; "+
		"call reset_index() first, or pass preserve_index=True to from_pandas", r.Name, r.count())
}
