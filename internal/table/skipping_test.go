package table_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/client"
	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	. "flightd/internal/servertest"
	"flightd/internal/testgen"
	"flightd/scan"
)

func TestSkippingAndLayoutChangeNoResult(t *testing.T) {
	t.Parallel()
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		s, skipped := Start(t, Disk), int64(0)
		types := slices.DeleteFunc(testgen.PlainTypes(), isInterval)
		rng.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
		for some := range slices.Chunk(types, 4) {
			name, data := fmt.Sprintf("%.200s", fmt.Sprint(some)), exprtest.Table{}
			for i, dataType := range some {
				data = data.With(fmt.Sprint("c", i), testgen.Array(rng, dataType, 48))
			}
			load(s, name, data)
			skipped += compareFilters(s, name, rng, data)
			for _, layout := range []string{"tree", "hilbert", "zorder"} {
				optimize := Optimize().With("full", true, "properties", object{"layout": layout, "target_file_bytes": "1KiB"})
				s.Must(name, restore(5), optimize)
				skipped += compareFilters(s, name, rng, data)
			}
		}
		require.Positive(t, skipped)
	})
}

// isInterval picks the plain types that a table refuses.
func isInterval(t arrow.DataType) bool {
	return slices.Contains([]arrow.Type{arrow.INTERVAL_MONTHS, arrow.INTERVAL_DAY_TIME, arrow.INTERVAL_MONTH_DAY_NANO}, t.ID())
}

// load creates a table that is clustered by every column that can be a key, and has four files at version 5.
func load(s *Server, name string, data exprtest.Table) {
	var fields []arrow.Field
	keys := []string{}
	for _, field := range data.Fields {
		fields = append(fields, arrow.Field{Name: field.Name, Type: field.Type, Nullable: true})
		if expr.Orderable(field.Type) {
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

// compareFilters checks random filters against a naive evaluator, and counts the files skipped.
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
		skipped += e.FilesTotal - e.FilesRead
	}
	return skipped
}
