package expr_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/predicate"
	"flightd/internal/testgen"
	"flightd/internal/vec"
)

func zoned(zone string) *arrow.TimestampType {
	return &arrow.TimestampType{Unit: arrow.Second, TimeZone: zone}
}

func TestLocalTimesAreReadInTheZoneThatTheyMeet(t *testing.T) {
	// In New York: 23:00 on March 3, midnight, 03:30 after the skipped hour, and both times 01:30.
	const instants = `["2025-03-04T04:00:00Z", "2025-03-04T05:00:00Z", "2025-03-09T07:30:00Z", "2025-11-02T05:30:00Z", "2025-11-02T06:30:00Z"]`
	ts := exprtest.Array(t, zoned("America/New_York"), instants)
	nested, err := array.NewStructArray([]arrow.Array{ts}, []string{"at"})
	require.NoError(t, err)
	table := exprtest.Table{}.With("ts", ts).With("s", nested).
		With("india", exprtest.Array(t, zoned("+05:30"), instants)).
		With("mars", vec.NewFixed(zoned("Mars"), nil, vec.Values[int64](ts.Data()))).
		With("naive", exprtest.Array(t, zoned(""), `["2025-03-03T23:00:00", "2025-03-04T05:00:00", null, "2025-11-02T01:30:00", null]`)).
		With("d", exprtest.Array(t, fixed.Date32, `["2025-03-04", "2025-03-04", null, null, null]`)).
		With("text", exprtest.Array(t, text, `["2025-03-03 23:00", "2025-03-04 06:00+01", null, null, null]`))
	for filter, want := range map[string]string{
		"ts >= '2025-03-04' AND ts < '2025-03-05'":             "[1]",
		"s.at BETWEEN DATE '2025-03-04' AND '2025-03-05'":      "[1]",
		"ts IN ('2025-03-04', TIMESTAMP '2025-03-03 23:00')":   "[0 1]",
		"ts IS NOT DISTINCT FROM '4 Mar 2025'":                 "[1]",
		"ts = TIMESTAMPTZ '2025-03-03 23:00'":                  "[0]",
		"ts = TIMESTAMPTZ '2025-03-03' + INTERVAL 1 DAY":       "[1]",
		"ts = TIMESTAMP '2025-03-04 04:00Z' + INTERVAL 1 HOUR": "[1]",
		"ts = '2025-03-04 04:00Z'":                             "[0]",
		"ts = '2025-03-03 23:09:24-05:50:36'":                  "[1]",
		"ts = '2025-03-03 23:09:24 -055036'":                   "[1]",
		"ts = '2025-03-09 02:30'":                              "[2]",
		"ts = '2025-11-02 01:30'":                              "[3]",
		"ts = '2025-11-02 01:30-05'":                           "[4]",
		"ts::TIMESTAMP = '2025-11-02 01:30'":                   "[3 4]",
		"ts::TIMESTAMP = '2025-03-09 02:30'":                   "[]",
		"ts::DATE = '2025-03-03'":                              "[0]",
		"ts::TIMESTAMPTZ::DATE = '2025-03-03'":                 "[0]",
		"ts::timestamp(s, UTC)::DATE = '2025-03-04'":           "[0 1]",
		"(ts + INTERVAL 1 MINUTE)::DATE = '2025-03-03'":        "[0]",
		"ts::TIME = '01:30'":                                   "[3 4]",
		"ts::VARCHAR = '2025-03-03 23:00:00-05'":               "[0]",
		"ts - DATE '2025-03-04' = INTERVAL 0 SECOND":           "[1]",
		"coalesce(naive, ts) = ts":                             "[0 2 3 4]",
		"coalesce(ts, '2025-01-01 00:00Z')::DATE = d":          "[1]",
		"india = '2025-03-04 09:30'":                           "[0]",
		"india::VARCHAR = '2025-03-04 09:30:00+05:30'":         "[0]",
		"india = ts AND mars = ts":                             "[0 1 2 3 4]",
		"mars = '2025-03-04'":                                  "error",
		"mars = '2025-03-04 04:00Z'":                           "[0]",
		"d = ts":                                               "[1]",
		"ts = naive":                                           "[0 3]",
		"naive = '2025-03-04 06:00+01'":                        "[1]",
		"naive IN (ts, '2025-03-04 05:00')":                    "[0 1 3]",
		"d IN ('2025-03-04'::timestamp(s, Asia/Tokyo))":        "[0 1]",
		"ts = text::TIMESTAMP AND ts = text::TIMESTAMPTZ":      "[0 1]",
		"d = '2025-03-04 23:00-05'::DATE":                      "[0 1]",
	} {
		rows, err := run(table, filter)
		got := fmt.Sprint(rows)
		if err != nil {
			got = "error"
		}
		assert.Equal(t, want, got, "%s: %v", filter, err)
	}

	table.Batch = table.Slice(0, 2)
	for source, want := range map[string]string{
		"'2025-03-04'": `["2025-03-04T05:00:00Z", "2025-03-04T05:00:00Z"]`,
		"d":            `["2025-03-04T05:00:00Z", "2025-03-04T05:00:00Z"]`,
		"naive":        `["2025-03-04T04:00:00Z", "2025-03-04T10:00:00Z"]`,
		"text":         `["2025-03-04T04:00:00Z", "2025-03-04T05:00:00Z"]`,
		"india":        `["2025-03-04T04:00:00Z", "2025-03-04T05:00:00Z"]`,
	} {
		got, err := assign(table, table.Fields[0], source)
		require.NoError(t, err, source)
		assert.Equal(t, testgen.Rows([]arrow.Array{exprtest.Array(t, ts.DataType(), want)}), testgen.Rows([]arrow.Array{got}), source)
	}
}

// Clocks change here by an hour, at midnight, back across midnight, by half an hour, by a day and by seconds.
func TestLocalTimesSkipExactlyWhereClocksChange(t *testing.T) {
	for zone, days := range map[string][]string{
		"America/New_York": {"2025-03-09", "2025-11-02", "2100-03-14"}, "America/Sao_Paulo": {"2018-11-04", "2018-02-18"},
		"America/St_Johns": {"2006-10-29"}, "Australia/Lord_Howe": {"2025-04-06"}, "Pacific/Apia": {"2011-12-30"}, "America/Chicago": {"1883-11-18"},
	} {
		location, err := time.LoadLocation(zone)
		require.NoError(t, err)
		for _, day := range days {
			midnight, err := time.Parse(time.DateOnly, day)
			require.NoError(t, err)
			var seconds []int64
			for step := range int64(600) {
				seconds = append(seconds, midnight.Unix()+(step/2-100)*900-step%2)
			}
			table := exprtest.Table{}.With("ts", vec.NewFixed(zoned(zone), nil, seconds))
			check := func(filter string, passes func(local string) bool) {
				want := []int32{}
				for row, s := range seconds {
					if passes(time.Unix(s, 0).In(location).Format(time.DateTime)) {
						want = append(want, int32(row))
					}
				}
				require.Equal(t, want, selected(t, table, filter), "%s in %s", filter, zone)
				f, err := expr.ParseFilter(filter, nil, table.Fields)
				require.NoError(t, err)
				require.NotEqual(t, predicate.Opaque, f.Condition().Op, filter)
			}
			check("ts::DATE = '"+day+"'", func(local string) bool { return local[:10] == day })
			for step := range 60 {
				bounds := []string{midnight.Add(time.Duration(step-8) * 15 * time.Minute).Format(time.DateTime), day + " 02:00:00"}
				slices.Sort(bounds)
				check(fmt.Sprintf("ts::TIMESTAMP BETWEEN '%s' AND '%s'", bounds[0], bounds[1]), func(local string) bool { return local >= bounds[0] && local <= bounds[1] })
			}
		}
	}
}
