package servertest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/vec"
)

// Row is a row of a test table. X is its fourth column, whatever the name, or 0 for null or none.
type Row struct{ ID, P, V, X int64 }

// R returns a row without X.
func R(id, p, v int64) Row { return Row{ID: id, P: p, V: v} }

// Schema is the columns that a test table starts with.
var Schema = SchemaOf("id", "p", "v")

// SchemaOf returns a schema of nullable integers.
func SchemaOf(names ...string) *arrow.Schema {
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		fields[i] = arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64, Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}

func (r *Row) cells() []*int64 { return []*int64{&r.ID, &r.P, &r.V, &r.X} }

// Batch returns rows under a schema of up to four integers.
func Batch(schema *arrow.Schema, rows ...Row) arrow.RecordBatch {
	b := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for _, row := range rows {
		for i, column := range b.Fields() {
			column.(*array.Int64Builder).Append(*row.cells()[i])
		}
	}
	return b.NewRecordBatch()
}

func rowsOf(record arrow.RecordBatch) []Row {
	rows := make([]Row, record.NumRows())
	for c, column := range record.Columns() {
		for i, value := range vec.Numbers[int64](column.Data()) {
			if column.IsValid(i) {
				*rows[i].cells()[c] = value
			}
		}
	}
	return rows
}

// Sorted returns the rows in the order that Scan gives. It is nil for none.
func Sorted(rows []Row) []Row {
	return slices.SortedFunc(slices.Values(rows), func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.P, b.P), cmp.Compare(a.V, b.V), cmp.Compare(a.X, b.X))
	})
}

// Filter is a condition in SQL and in Go.
type Filter struct {
	SQL     string
	Matches func(Row) bool
}

// All matches every row.
var All = Filter{"true", func(Row) bool { return true }}

// IDs matches a closed range of ids.
func IDs(low, high int64) Filter {
	return Filter{fmt.Sprintf("id BETWEEN %d AND %d", low, high), func(r Row) bool { return low <= r.ID && r.ID <= high }}
}

// InPartition matches one value of p.
func InPartition(p int64) Filter {
	return Filter{fmt.Sprintf("p = %d", p), func(r Row) bool { return r.P == p }}
}

// Below matches the values of v under a limit.
func Below(v int64) Filter {
	return Filter{fmt.Sprintf("v < %d", v), func(r Row) bool { return r.V < v }}
}

// And matches what both filters do.
func (f Filter) And(g Filter) Filter {
	return Filter{f.SQL + " AND " + g.SQL, func(r Row) bool { return f.Matches(r) && g.Matches(r) }}
}

// Split returns the rows that match and the rest.
func (f Filter) Split(rows []Row) (matching, rest []Row) {
	for _, row := range rows {
		if f.Matches(row) {
			matching = append(matching, row)
		} else {
			rest = append(rest, row)
		}
	}
	return matching, rest
}
