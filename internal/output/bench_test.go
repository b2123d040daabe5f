package output

import (
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
)

func BenchmarkWrite(b *testing.B) {
	const rows = 1 << 16
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "day", Type: arrow.FixedWidthTypes.Date32},
		{Name: "region", Type: arrow.BinaryTypes.String}, {Name: "amount", Type: arrow.PrimitiveTypes.Float64},
	}, nil)
	text := strings.Repeat(`{"id": 1234567, "day": "2025-01-31", "region": "asia-east", "amount": 19.99}`, rows)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(text), array.WithMultipleDocs())
	require.NoError(b, err)
	for _, format := range []Format{Text, JSON, Parquet, ArrowFile} {
		b.Run(string(format), func(b *testing.B) {
			for b.Loop() {
				reader, err := array.NewRecordReader(schema, []arrow.RecordBatch{record})
				require.NoError(b, err)
				require.NoError(b, Write(io.Discard, reader, format, Screen{}))
			}
			b.ReportMetric(rows*float64(b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
