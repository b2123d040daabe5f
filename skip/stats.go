// Package skip keeps statistics of rows, and judges from them alone whether none, some or all
// of those rows pass a filter. It does no I/O.
package skip

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Bounds describes one column's values in a file or a row group.
type Bounds struct {
	Leaf column.Leaf
	// INVARIANT: Min <= v <= Max for every v that is neither null nor NaN. Either is NULL where
	// there is no bound on that side. Those of long strings need not be values of the column.
	Min, Max value.Value
	// Sum is the sum of the values that are not null: exact for integers and decimals, and a float64 for floats. Like
	// the bounds, it is of the type that the rows were written with. It is NULL where it is not known or not finite,
	// and where there are no values.
	Sum         value.Value
	Nulls, NaNs int64
}

// Stats describes a file or a row group. It is immutable once made.
type Stats struct {
	Rows int64
	// Columns has an entry for every column and struct descendant that the rows were written
	// with. One that is absent was added later, so it is null in every row.
	Columns []Bounds
}

// NewStats starts the statistics of some rows. Add gives them each column.
func NewStats(rows, columns int) *Stats {
	return &Stats{Rows: int64(rows), Columns: make([]Bounds, 0, columns)}
}

// Add describes one more column, and its struct descendants. It keeps no reference to the array.
func (s *Stats) Add(field column.Field, a arrow.Array) {
	for _, node := range field.Nodes() {
		summary := value.Summarize(vec.Child(a, node.Path))
		least, greatest := shorten(summary.Min, summary.Max)
		s.Columns = append(s.Columns, Bounds{node.Leaf, least, greatest, summary.Sum, int64(summary.Nulls), int64(summary.NaNs)})
	}
}

// Collect returns the statistics of a batch whose columns follow fields.
func Collect(fields []column.Field, b vec.Batch) *Stats {
	s := NewStats(b.Rows, len(fields))
	for i, field := range fields {
		s.Add(field, b.Columns[i])
	}
	return s
}

// Merge returns the statistics of all the parts' rows together.
func Merge(parts []*Stats) *Stats {
	merged := &Stats{}
	for _, part := range parts {
		for i := range part.Columns {
			if leaf := part.Columns[i].Leaf; merged.find(leaf) == nil {
				merged.Columns = append(merged.Columns, Bounds{Leaf: leaf, Nulls: merged.Rows})
			}
		}
		for i := range merged.Columns {
			b := &merged.Columns[i]
			b.add(merged.Rows, part.Of(b.Leaf), part.Rows)
		}
		merged.Rows += part.Rows
	}
	return merged
}

// ordered returns how many of rows are neither null nor NaN, and so lie between Min and Max.
func (b *Bounds) ordered(rows int64) int64 { return rows - b.Nulls - b.NaNs }

func (b *Bounds) add(rows int64, other Bounds, otherRows int64) {
	switch {
	case other.ordered(otherRows) == 0:
	case b.ordered(rows) == 0:
		b.Min, b.Max, b.Sum = other.Min, other.Max, other.Sum
	default:
		b.Sum = value.AddSums(b.Sum, other.Sum)
		// A missing bound in either part is missing in the result.
		// For Min that needs no test, as NULL orders first.
		if value.Compare(other.Min, b.Min) < 0 {
			b.Min = other.Min
		}
		if other.Max.IsNull() || !b.Max.IsNull() && value.Compare(other.Max, b.Max) > 0 {
			b.Max = other.Max
		}
	}
	b.Nulls += other.Nulls
	if b.NaNs += other.NaNs; b.NaNs > 0 {
		b.Sum = value.Value{}
	}
}

// Of returns the bounds of a column, which are those of nulls if it is absent.
func (s *Stats) Of(leaf column.Leaf) Bounds {
	if b := s.find(leaf); b != nil {
		return *b
	}
	return Bounds{Leaf: leaf, Nulls: s.Rows}
}

// find returns the bounds of a column, or nil. It starts at the index that the column would have if
// ids were consecutive, as they usually are.
func (s *Stats) find(leaf column.Leaf) *Bounds {
	columns := s.Columns
	if len(columns) == 0 {
		return nil
	}
	start := min(max(int(leaf.Column)-int(columns[0].Leaf.Column), 0), len(columns)-1)
	for i := start; i < len(columns); i++ {
		if columns[i].Leaf == leaf {
			return &columns[i]
		}
	}
	for i := start - 1; i >= 0; i-- {
		if columns[i].Leaf == leaf {
			return &columns[i]
		}
	}
	return nil
}

// MemoryBytes returns about how much memory s holds.
func (s *Stats) MemoryBytes() int64 {
	size := int(unsafe.Sizeof(*s)) + cap(s.Columns)*int(unsafe.Sizeof(Bounds{}))
	for i := range s.Columns {
		size += s.Columns[i].Min.HeapBytes() + s.Columns[i].Max.HeapBytes() + s.Columns[i].Sum.HeapBytes()
	}
	return int64(size)
}
