package scan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/datafile"
	"flightd/internal/expr"
	"flightd/internal/snapshot"
	"flightd/internal/sorter"
	"flightd/internal/store"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func columnsOfTypes(types []arrow.DataType) (columns []snapshot.Column) {
	for i, t := range types {
		name := fmt.Sprint("c", i)
		columns = append(columns, snapshot.Column{ID: int32(i + 1), Physical: name, Field: arrow.Field{Name: name, Type: t, Nullable: true}})
	}
	return columns
}

// evolvedTable returns a table whose c0 numbers the rows, and whose row groups are often ranges of c1. Its older
// files have a narrower c3 and lack c4. Some rows are deleted.
func evolvedTable(t *testing.T, rng *rand.Rand, st store.Store) *snapshot.Snapshot {
	number := arrow.PrimitiveTypes
	orderable := slices.DeleteFunc(testgen.PlainTypes(), func(t arrow.DataType) bool { return !value.Orderable(t) })
	orderable = append(orderable, slices.Repeat([]arrow.DataType{arrow.BinaryTypes.String, number.Float64}, 8)...)
	pick := func() arrow.DataType { return orderable[rng.IntN(len(orderable))] }
	widened := [][2]arrow.DataType{
		{number.Int16, number.Int64},
		{number.Float32, number.Float64},
		{&arrow.Decimal128Type{Precision: 7, Scale: 1}, &arrow.Decimal128Type{Precision: 30, Scale: 4}},
	}[rng.IntN(3)]
	older := []arrow.DataType{number.Int64, pick(), testgen.Struct("f", pick(), "tags", arrow.ListOf(number.Int32)), widened[0]}
	newer := append(slices.Clone(older[:3]), widened[1], pick())
	edit := snapshot.Edit{Definition: &snapshot.Definition{Schema: snapshot.NewSchema(columnsOfTypes(newer), arrow.Metadata{})}}
	for id := range 1 + rng.IntN(5) {
		types, rows := [][]arrow.DataType{older, newer}[rng.IntN(2)], 1+rng.IntN(60)
		b := vec.Batch{Rows: rows, Columns: []arrow.Array{vec.NewFixed(number.Int64, nil, vec.Convert[int64](vec.AppendRange(nil, int32(100*id), int32(100*id+rows))))}}
		for _, t := range types[1:] {
			b.Columns = append(b.Columns, testgen.Array(rng, t, rows))
		}
		if sorted := vec.AppendRows(nil, rows); rng.IntN(4) > 0 {
			slices.SortFunc(sorted, func(i, j int32) int {
				return value.Compare(value.View(b.Columns[1], int(i)), value.View(b.Columns[1], int(j)))
			})
			b = b.Take(sorted)
		}
		w, err := datafile.Create(t.Context(), st, 1, snapshot.FileID(id+1), columnsOfTypes(types))
		require.NoError(t, err)
		for group := range b.Split(1+rng.IntN(15), 1<<30) {
			require.NoError(t, w.WriteGroup(group))
		}
		file, err := w.Finish()
		require.NoError(t, err)
		deleted := roaring.New()
		for range rng.IntN(2) * rng.IntN(rows) {
			deleted.Add(uint32(rng.IntN(rows)))
		}
		edit.Add = append(edit.Add, file.Without(deleted))
	}
	return new(snapshot.Snapshot).Apply(edit)
}

func gathered(t *testing.T, read func(emit func(vec.Batch) error) error) vec.Batch {
	var batches []vec.Batch
	require.NoError(t, read(func(b vec.Batch) error {
		batches = append(batches, b)
		return nil
	}))
	return vec.ConcatBatches(batches)
}

// checkTop requires distinct rows of a plain scan, whose keys are the first of a sort of them all.
func checkTop(t *testing.T, s *Scanner, table *snapshot.Snapshot, q Query, order []Order) {
	got := gathered(t, func(emit func(vec.Batch) error) error { return s.Top(t.Context(), table, q, order, emit) })
	all := gathered(t, func(emit func(vec.Batch) error) error {
		return s.Run(t.Context(), table.Files(), Query{Fields: q.Fields, Filter: q.Filter}, emit)
	})
	require.EqualValues(t, min(int64(all.Rows), *q.Limit), got.Rows)
	if got.Rows == 0 {
		return
	}
	compare := func(i, j int32) int {
		for _, o := range order {
			a, key := vec.Child(all.Columns[o.Column.Leaf.Column-1], o.Column.Path), sorter.Key{Descending: o.Descending, NullsFirst: o.NullsFirst}
			if c := key.Compare(value.View(a, int(i)), value.View(a, int(j))); c != 0 {
				return c
			}
		}
		return 0
	}
	want, ids := slices.SortedFunc(slices.Values(vec.AppendRows(nil, all.Rows)), compare), vec.Values[int64](all.Columns[0].Data())
	var rows []int32
	for i, id := range vec.Values[int64](got.Columns[0].Data()) {
		row := int32(slices.Index(ids, id))
		require.True(t, row >= 0 && !slices.Contains(rows, row) && compare(row, want[i]) == 0, "row %d has id %d, by %+v", i, id, order)
		rows = append(rows, row)
	}
	require.Equal(t, testgen.Rows(all.Take(rows).Columns), testgen.Rows(got.Columns))
}

func TestTopIsTheStartOfASortedScan(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			var st store.Store = store.NewDisk(t.TempDir())
			table := evolvedTable(t, rng, st)
			if seed%4 == 0 {
				st = far{st}
			}
			pools, fields := budget.New(1<<30), table.Schema.Fields()
			s := New(st, pools, int64(rng.IntN(2))<<24)
			for range 8 {
				q := Query{Fields: fields, Limit: new(rng.Int64N([]int64{4, 30, 300}[rng.IntN(3)])), ReadAll: rng.IntN(8) == 0}
				if text := []string{"", "", "c0 > 120", "c3 < 4 OR c4 IS NULL", "c1 IS NOT NULL"}[rng.IntN(5)]; text != "" {
					var err error
					q.Filter, err = expr.ParseFilter(text, nil, fields)
					require.NoError(t, err)
				}
				var order []Order
				for range 1 + rng.IntN(3) {
					c, err := column.Find(fields, []string{"c0", "c1", "c1", "c1", "c2.f", "c3", "c4"}[rng.IntN(7)])
					require.NoError(t, err)
					order = append(order, Order{c, rng.IntN(2) == 0, rng.IntN(2) == 0})
				}
				checkTop(t, s, table, q, order)
			}
			require.Zero(t, pools.Calls.Used()+pools.Spillable.Used())
		})
	}
}

func latest(t *testing.T, s *Scanner, table *snapshot.Snapshot, q Query, limit int64) []int64 {
	q.Limit = &limit
	order := []Order{{Column: schema.Fields()[0].Column(), Descending: true}}
	b := gathered(t, func(emit func(vec.Batch) error) error { return s.Top(t.Context(), table, q, order, emit) })
	return vec.Values[int64](b.Columns[1].Data())
}

func TestTopReadsOnlyTheBestRowGroups(t *testing.T) {
	st, table := counting(t, 8, 5)
	q := Query{Fields: schema.Fields(), RowCounts: new(RowCounts)}
	require.Equal(t, []int64{79998, 79996}, latest(t, New(st, budget.New(1<<30), 0), table, q, 2))
	require.EqualValues(t, 3, st.reads.Swap(0), "a footer, the key, and the winners")
	n := q.RowCounts
	require.Equal(t, []int64{1000, 39000, 1, 1}, []int64{n.Read.Load(), n.Skipped.Load(), n.FilesRead.Load(), n.GroupsRead.Load()})

	q.ReadAll, q.RowCounts = true, new(RowCounts)
	require.Equal(t, []int64{79998}, latest(t, New(st, budget.New(1<<30), 0), table, q, 1))
	require.EqualValues(t, 40000, q.RowCounts.Read.Load())
}

func TestTopSharesRemoteRequests(t *testing.T) {
	st, table := counting(t, 1, 60)
	require.Len(t, latest(t, New(far{st}, budget.New(1<<30), 0), table, Query{Fields: schema.Fields()}, 12_000), 12_000)
	require.EqualValues(t, 3, st.reads.Load(), "a footer, the keys, and the winners")
}

func TestTopNeverHidesAReadError(t *testing.T) {
	st, table := counting(t, 1, 3)
	q := Query{Fields: schema.Fields(), Limit: new(int64(3000))}
	for st.failAfter = 1; st.failAfter < 7; st.failAfter++ {
		st.reads.Store(0)
		err := New(st, budget.New(1<<30), 0).Top(t.Context(), table, q, []Order{{Column: q.Fields[0].Column()}}, func(vec.Batch) error { return nil })
		require.ErrorIs(t, err, errDisk)
	}
}
