package db_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/client"
	"flightd/internal/expr/exprtest"
	. "flightd/internal/servertest"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/scan"
)

func TestSkippingAndLayoutChangeNoResult(t *testing.T) {
	t.Parallel()
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		s, skipped := Start(t, Disk), int64(0)
		types := testgen.PlainTypes()
		rng.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
		for some := range slices.Chunk(types, 4) {
			skipped += compareLayouts(s, rng, some, 48, "1KiB")
		}
		require.Positive(t, skipped)
	})
}

func TestSkippingRowGroupsChangesNoResult(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk)
	types := []arrow.DataType{arrow.PrimitiveTypes.Float64, arrow.BinaryTypes.String}
	require.Positive(t, compareLayouts(s, rand.New(rand.NewPCG(1, 0)), types, 10_000, "1GiB"))
	d := Ask[scan.Explanation](s.Session, fmt.Sprint(types), Action("explain"))
	require.Greater(t, d.RowGroupsTotal, d.FilesTotal)
}

// compareLayouts filters random data before and after OPTIMIZE, and counts the row groups skipped.
func compareLayouts(s *Server, rng *rand.Rand, types []arrow.DataType, rows int, fileBytes string) (skipped int64) {
	name, data := fmt.Sprintf("%.200s", fmt.Sprint(types)), exprtest.Table{}
	for i, dataType := range types {
		data = data.With(fmt.Sprint("c", i), testgen.Array(rng, dataType, rows))
	}
	load(s, name, data)
	skipped = compareFilters(s, name, rng, data)
	for _, layout := range []string{"tree", "hilbert", "zorder"} {
		s.Must(name, restore(5), Optimize().With("full", true, "properties", object{"layout": layout, "target_file_bytes": fileBytes}))
		skipped += compareFilters(s, name, rng, data)
	}
	// The learned tree goes by the filters so far. IS NULL makes every column a key, if it can be one.
	s.Must(name, restore(5), Action("alter_table", "cluster_by", "auto"))
	for _, field := range data.Fields {
		texts(s, name, "where", field.Name+" IS NULL")
	}
	s.Must(name, Optimize().With("full", true, "properties", object{"target_file_bytes": fileBytes}))
	return skipped + compareFilters(s, name, rng, data)
}

// load creates a table that is clustered by every column that can be a key, and has four files at version 5.
func load(s *Server, name string, data exprtest.Table) {
	var fields []arrow.Field
	keys := []string{}
	for _, field := range data.Fields {
		fields = append(fields, arrow.Field{Name: field.Name, Type: field.Type, Nullable: true})
		if value.Orderable(field.Type) {
			keys = append(keys, field.Name)
		}
	}
	schema := arrow.NewSchema(fields, nil)
	s.Must(name, Create().With("schema", client.EncodeSchema(schema), "cluster_by", keys))
	for _, cut := range [][2]int{{0, 1}, {1, 4}, {4, 12}, {12, data.Rows}} {
		part := data.Slice(cut[0], cut[1])
		s.Must(name, Upload(array.NewRecordBatch(schema, part.Columns, int64(part.Rows))))
	}
}

// compareFilters checks random filters against a naive evaluator, and counts the row groups skipped.
func compareFilters(s *Server, name string, rng *rand.Rand, data exprtest.Table) (skipped int64) {
	all := testgen.Rows(data.Columns)
	require.Equal(s.T, slices.Sorted(slices.Values(all)), slices.Sorted(slices.Values(texts(s, name))), name)
	for range 4 {
		where, rows := exprtest.Filter(rng, data)
		var want []string
		for _, row := range rows {
			want = append(want, all[row])
		}
		slices.Sort(want)
		for _, skipping := range []bool{true, false} {
			got := texts(s, name, "where", where, "skipping", skipping)
			slices.Sort(got)
			require.Equal(s.T, want, got, "%s where %s, skipping %v", name, where, skipping)
		}
		e := Ask[scan.Explanation](s.Session, name, Action("explain", "where", where))
		skipped += e.RowGroupsTotal - e.RowGroupsRead
	}
	return skipped
}
