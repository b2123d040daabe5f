package datafile

import (
	"bytes"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/testgen"
	"flightd/internal/vec"
)

// BenchmarkBesidePqarrow writes and reads the same row groups with this package and with pqarrow.
func BenchmarkBesidePqarrow(b *testing.B) {
	rows := sales(16 * GroupRows)
	groups, schema := slices.Collect(rows.Split(GroupRows, GroupBytes)), schemaOf(rows)
	run := func(name string, size int, step func(b *testing.B)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step(b)
			}
			b.ReportMetric(float64(b.N*rows.Rows)/b.Elapsed().Seconds()/1e6, "Mrows/s")
			b.ReportMetric(float64(size)/float64(rows.Rows), "B/row")
		})
	}

	st := &oneFile{}
	r := open(b, st, write(b, st, groups...))
	run("flightd/write", len(st.content), func(b *testing.B) { write(b, st, groups...) })
	run("flightd/read", len(st.content), func(b *testing.B) {
		for g := range groups {
			read(b, r, g, schema.Fields())
		}
	})

	for _, c := range []struct {
		name       string
		properties []parquet.WriterProperty
	}{
		{"pqarrow-same", settingsOf(r, schema.Names())},
		{"pqarrow-default", []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy)}},
	} {
		var out bytes.Buffer
		writeWithPqarrow(b, &out, schema.Arrow(), groups, c.properties)
		opened, err := file.NewParquetReader(bytes.NewReader(out.Bytes()))
		require.NoError(b, err)
		reader, err := pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
		require.NoError(b, err)
		require.Equal(b, testgen.Rows(groups[0].Columns), testgen.Rows(readWithPqarrow(b, reader, 0)))

		var scratch bytes.Buffer
		run(c.name+"/write", out.Len(), func(b *testing.B) { writeWithPqarrow(b, &scratch, schema.Arrow(), groups, c.properties) })
		run(c.name+"/read", out.Len(), func(b *testing.B) {
			for g := range groups {
				readWithPqarrow(b, reader, g)
			}
		})
	}
}

// settingsOf gives each column the physical type, encoding and codec of its first chunk in r.
func settingsOf(r *Reader, names []string) []parquet.WriterProperty {
	properties := []parquet.WriterProperty{parquet.WithDictionaryDefault(false), parquet.WithStoreDecimalAsInteger(true)}
	for i, name := range names {
		c := r.index.chunk(0, i)
		if encoding := parquet.Encoding(c.encoding); encoding == parquet.Encodings.RLEDict {
			properties = append(properties, parquet.WithDictionaryFor(name, true))
		} else {
			properties = append(properties, parquet.WithEncodingFor(name, encoding))
		}
		if c.form == snappyPages {
			properties = append(properties, parquet.WithCompressionFor(name, compress.Codecs.Snappy))
		}
	}
	return properties
}

func writeWithPqarrow(b *testing.B, out *bytes.Buffer, schema *arrow.Schema, groups []vec.Batch, properties []parquet.WriterProperty) {
	out.Reset()
	w, err := pqarrow.NewFileWriter(schema, out, parquet.NewWriterProperties(properties...), pqarrow.DefaultWriterProps())
	require.NoError(b, err)
	for _, group := range groups {
		require.NoError(b, w.Write(array.NewRecordBatch(schema, group.Columns, int64(group.Rows))))
	}
	require.NoError(b, w.Close())
}

func readWithPqarrow(b *testing.B, r *pqarrow.FileReader, group int) (columns []arrow.Array) {
	for i := range r.Manifest.Fields {
		column, err := r.RowGroup(group).Column(i).Read(b.Context())
		require.NoError(b, err)
		columns = append(columns, column.Chunk(0))
	}
	return columns
}
