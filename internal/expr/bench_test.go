package expr_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func inList(n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprint(i * 7919 % 1_000_003)
	}
	return "customer_id IN (" + strings.Join(items, ",") + ")"
}

func BenchmarkParseFilter(b *testing.B) {
	fields := exprtest.Sales().Fields
	for _, c := range [][2]string{{"box", exprtest.Box}, {"in100000", inList(100_000)}} {
		b.Run(c[0], func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := expr.ParseFilter(c[1], nil, fields); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkSelect(b *testing.B) {
	table := exprtest.Sales()
	for _, c := range [][2]string{
		{"int", "customer_id = 5"},
		{"box", exprtest.Box},
		{"decimal", "amount BETWEEN 100 AND 200"},
		{"wide_decimal", "total BETWEEN 100 AND 200"},
		{"float", "discount > 0.15"},
		{"null", "discount IS NULL"},
		{"string", "region = 'europe-east'"},
		{"in1000", inList(1000)},
		{"in100000", inList(100_000)},
		{"or", "customer_id < 1000 OR amount > 900"},
		{"columns", "customer_id < seller_id"},
		{"like", "region LIKE '%north'"},
		{"arithmetic", "amount * 2 + customer_id > 500000"},
	} {
		b.Run(c[0], func(b *testing.B) {
			f, err := expr.ParseFilter(c[1], nil, table.Fields)
			require.NoError(b, err)
			batch := table.Project(f.Fields())
			b.ReportAllocs()
			for b.Loop() {
				if _, err := f.Select(vec.ColumnsOf(batch), nil); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*table.Rows), "ns/row")
		})
	}
}

func BenchmarkOrderKeys(b *testing.B) {
	table := exprtest.Sales()
	keys := make([]uint64, table.Rows)
	for b.Loop() {
		value.OrderKeys(table.Columns[0], keys)
	}
}
