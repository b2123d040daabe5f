package layout

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/skip"
)

func (tb *table) quality() Report {
	return Quality(tb.Snapshot, tb.Keys(), statsOf(slices.Collect(tb.Files())))
}

func TestReport(t *testing.T) {
	tb := newTable(x, y)
	var nulls []*skip.Stats
	for _, xs := range []span{{0, 40}, {10, 30}, {30, 100}, {90, 100}} {
		nulls = append(nulls, tb.add(mib, xs).Stats)
	}
	nulls = append(nulls, tb.add(mib).Stats)
	nulls[4].Columns[0].Max = value.Value{}
	for _, stats := range nulls {
		stats.Columns = stats.Columns[:1]
	}
	tb.delete(tb.File(1), 0.5)
	report := tb.quality()
	report.Columns[0].IdealDepth = nil
	text, err := json.Marshal(report)
	require.NoError(t, err)
	require.JSONEq(t, `{"unclustered_bytes": 5242880, "deleted_rows": 16384, "recommended": "optimize", "columns": [
		{"column_name": "x", "status": "ok", "num_files": 5, "num_files_with_stats": 4, "avg_coverage_pct": 35,
		 "avg_depth": 1.75, "max_depth": 3, "overlap_ratio": 0.25, "skipping_effectiveness": 0.5625, "ideal_depth": null},
		{"column_name": "y", "status": "no_stats", "num_files": 5, "num_files_with_stats": 0, "avg_coverage_pct": null,
		 "avg_depth": null, "max_depth": null, "overlap_ratio": null, "skipping_effectiveness": null, "ideal_depth": null}]}`, string(text))
}

func TestRangesOfAwkwardValues(t *testing.T) {
	prefix := strings.Repeat("p", 40)
	for name, c := range map[string]struct {
		ends            arrow.Array
		depth, coverage float64
	}{
		"a common prefix": {texts(prefix+"a", prefix+"b", prefix+"d", prefix+"e"), 1, 0.25},
		"past 53 bits":    {ints(1<<62, 1<<62+1, 1<<62+2, 1<<62+3), 1, 1},
		"infinities":      {vec.NewFixed(arrow.PrimitiveTypes.Float64, nil, []float64{math.Inf(-1), -1, 1, math.Inf(1)}), 1, 0.5},
		"constant":        {ints(3, 3, 3, 3), 2, 1},
	} {
		var boxes []*skip.Stats
		for i := 0; i < c.ends.Len(); i += 2 {
			boxes = append(boxes, &skip.Stats{Rows: 1, Columns: []skip.Bounds{{Min: value.At(c.ends, i), Max: value.At(c.ends, i+1)}}})
		}
		r := rangesOf(boxes, x)
		require.Equal(t, []float64{c.depth, c.coverage}, []float64{r.meanDepth(), r.coverage()}, name)
	}
}

func TestIdealDepthAndRecommendation(t *testing.T) {
	require.Equal(t, "none", newTable(x).quality().Recommended)
	tb, _ := clustered()
	report := tb.quality()
	require.Equal(t, "none", report.Recommended)
	require.Zero(t, report.UnclusteredBytes)
	require.EqualValues(t, 10, *report.Columns[0].IdealDepth)

	tb.add(300 * mib)
	require.InDelta(t, 20, *tb.quality().Columns[0].IdealDepth, 0.1)

	tb.ClusterBy = []column.Leaf{x}
	report = tb.quality()
	require.Equal(t, "full", report.Recommended)
	require.InDelta(t, 1, *report.Columns[0].IdealDepth, 0.01)

	tb = newTable(x, y)
	tb.add(100*mib, span{0, 1})
	report = tb.quality()
	require.InDelta(t, 50, *report.Columns[0].IdealDepth, 0.01, "a key with two values")
	require.InDelta(t, 2, *report.Columns[1].IdealDepth, 0.01)
}
