package scan

import (
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/datafile"
	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
)

// stored returns a table with one file for each list of row groups.
func stored(t testing.TB, fields []column.Field, files ...[]vec.Batch) (store.Store, *snapshot.Snapshot) {
	st, columns := store.NewDisk(t.TempDir()), make([]snapshot.Column, len(fields))
	for i, f := range fields {
		columns[i] = snapshot.Column{ID: f.ID, Physical: f.Name, Field: arrow.Field{Name: f.Name, Type: f.Type, Nullable: true}}
	}
	edit := snapshot.Edit{Definition: &snapshot.Definition{Schema: snapshot.NewSchema(columns, arrow.Metadata{})}}
	for id, groups := range files {
		w, err := datafile.Create(t.Context(), st, 1, snapshot.FileID(id+1), columns)
		require.NoError(t, err)
		for _, b := range groups {
			require.NoError(t, w.WriteGroup(b))
		}
		file, err := w.Finish()
		require.NoError(t, err)
		edit.Add = append(edit.Add, file)
	}
	return st, new(snapshot.Snapshot).Apply(edit)
}

// BenchmarkScan reads 16 row groups of sales that statistics cannot skip, with their 7 columns and with 8 copies of them.
func BenchmarkScan(b *testing.B) {
	narrow := exprtest.Sales()
	wide := narrow
	for i := len(narrow.Fields); i < 8*len(narrow.Fields); i++ {
		wide = wide.With(fmt.Sprint("c", i), narrow.Columns[i%len(narrow.Fields)])
	}
	for _, rows := range []exprtest.Table{narrow, wide} {
		st, table := stored(b, rows.Fields, slices.Repeat([]vec.Batch{rows.Batch}, 16))
		for _, cacheBytes := range []int64{1 << 30, 0} {
			for _, c := range [][2]string{
				{"all", "true"}, {"most", "customer_id > 100000"}, {"third", "customer_id < 330000"}, {"few", "customer_id < 2000"},
				{"text", "region = 'asia-east'"},
			} {
				b.Run(fmt.Sprintf("columns=%d/cache=%d/%s", len(rows.Fields), cacheBytes, c[0]), func(b *testing.B) {
					filter, err := expr.ParseFilter(c[1], nil, rows.Fields)
					require.NoError(b, err)
					s, q := New(st, budget.New(4<<30), cacheBytes), Query{Fields: rows.Fields, Filter: filter}
					run := func() { require.NoError(b, s.Run(b.Context(), table.Files(), q, func(vec.Batch) error { return nil })) }
					for run(); b.Loop(); {
						run()
					}
				})
			}
		}
	}
}

// BenchmarkVisit takes two columns of the rows in a box, from 16 row groups that statistics cannot skip.
func BenchmarkVisit(b *testing.B) {
	rows := exprtest.Sales()
	st, table := stored(b, rows.Fields, slices.Repeat([]vec.Batch{rows.Batch}, 16))
	filter, err := expr.ParseFilter("order_date < DATE '2025-06-01' AND customer_id > 300000", nil, rows.Fields)
	require.NoError(b, err)
	for _, cacheBytes := range []int64{1 << 30, 0} {
		b.Run(fmt.Sprint("cache=", cacheBytes), func(b *testing.B) {
			s, q := New(st, budget.New(4<<30), cacheBytes), Query{Fields: []column.Field{rows.Fields[3], rows.Fields[6]}, Filter: filter}
			for b.Loop() {
				require.NoError(b, s.Visit(b.Context(), table, q, Visitor{Rows: func(*vec.Arena, vec.Columns) error { return nil }}))
			}
		})
	}
}
