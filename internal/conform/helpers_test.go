package conform_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"flightd/internal/conform"
	"flightd/internal/conform/cast"
	"flightd/internal/conform/evolve"
	"flightd/internal/conform/present"
	"flightd/internal/snapshot"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/internal/wire"
)

var (
	number = arrow.PrimitiveTypes
	text   = arrow.BinaryTypes.String
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func field(name string, t arrow.DataType, keysAndValues ...string) arrow.Field {
	metadata := map[string]string{}
	for i := 0; i < len(keysAndValues); i += 2 {
		metadata[keysAndValues[i]] = keysAndValues[i+1]
	}
	return arrow.Field{Name: name, Type: t, Nullable: true, Metadata: arrow.MetadataFrom(metadata)}
}

func schemaOf(fields ...arrow.Field) *arrow.Schema { return arrow.NewSchema(fields, nil) }

// parse reads an array from JSON. A type may be given as ParseType takes it.
func parse(t any, values string) arrow.Array {
	if name, ok := t.(string); ok {
		t = must(value.ParseType(name))
	}
	a, _, err := array.FromJSON(memory.DefaultAllocator, t.(arrow.DataType), strings.NewReader(values))
	return must(a, err)
}

// batch takes names or fields, and arrays, in turn.
func batch(namesAndArrays ...any) arrow.RecordBatch {
	var fields []arrow.Field
	var columns []arrow.Array
	for i := 0; i < len(namesAndArrays); i += 2 {
		column := namesAndArrays[i+1].(arrow.Array)
		f, ok := namesAndArrays[i].(arrow.Field)
		if !ok {
			f = field(namesAndArrays[i].(string), column.DataType())
		}
		fields, columns = append(fields, f), append(columns, column)
	}
	return array.NewRecordBatch(schemaOf(fields...), columns, -1)
}

func rows(columns ...arrow.Array) []string { return testgen.Rows(columns) }

func rowsOf(records []arrow.RecordBatch) []string {
	all := []string{}
	for _, rec := range records {
		all = append(all, rows(rec.Columns()...)...)
	}
	return all
}

func encodeIPC(schema *arrow.Schema, records []arrow.RecordBatch) []byte {
	var stream bytes.Buffer
	writer := wire.Writer{Writer: ipc.NewWriter(&stream, ipc.WithSchema(schema))}
	for _, rec := range records {
		must(0, writer.Write(rec))
	}
	must(0, writer.Close())
	return stream.Bytes()
}

func decodeIPC(stream []byte) (*arrow.Schema, []arrow.RecordBatch) {
	reader := must(ipc.NewReader(bytes.NewReader(stream)))
	var records []arrow.RecordBatch
	for reader.Next() {
		reader.RecordBatch().Retain()
		records = append(records, reader.RecordBatch())
	}
	return reader.Schema(), must(records, reader.Err())
}

// table is a table in memory, which keeps each batch's arrays by column id as data files do.
type table struct {
	schema  *snapshot.Schema
	lastID  int32
	batches []map[int32]arrow.Array
	options conform.Options
}

func (tb *table) newID() int32 { tb.lastID++; return tb.lastID }

func (tb *table) put(records ...arrow.RecordBatch) error {
	return tb.upload(records[0].Schema(), records)
}

func (tb *table) upload(sent *arrow.Schema, records []arrow.RecordBatch) (err error) {
	if tb.schema == nil {
		if tb.schema, err = evolve.NewSchema(sent, tb.newID); err != nil {
			return err
		}
	}
	tb.options.NewID = tb.newID
	in, err := conform.NewConverter(tb.schema, sent, tb.options)
	if err != nil {
		return err
	}
	batches := tb.batches
	for _, rec := range records {
		b, err := in.Convert(rec)
		if err != nil {
			return err
		}
		byID := map[int32]arrow.Array{}
		for i, column := range in.Columns() {
			byID[column.ID] = b.Columns[i]
		}
		batches = append(batches, byID)
	}
	if err := in.Finish(); err != nil {
		return err
	}
	tb.schema, tb.batches = in.Schema(), batches
	return nil
}

func tableOf(t testing.TB, records ...arrow.RecordBatch) *table {
	t.Helper()
	tb := &table{}
	for _, rec := range records {
		require.NoError(t, tb.put(rec))
	}
	return tb
}

// scan returns what a client reads.
func (tb *table) scan() (*arrow.Schema, []arrow.RecordBatch) {
	p := present.New(tb.schema.Columns, tb.schema)
	var records []arrow.RecordBatch
	for _, byID := range tb.batches {
		var b vec.Batch
		for _, a := range byID {
			b.Rows = a.Len()
		}
		for _, f := range tb.schema.Fields() {
			a, ok := byID[f.ID]
			if !ok {
				a = vec.Nulls(f.Type, b.Rows)
			}
			b.Columns = append(b.Columns, must(cast.Widen(a, f.Type, f.Name)))
		}
		records = append(records, presented(p, b)...)
	}
	return decodeIPC(encodeIPC(p.Schema(), records))
}

func (tb *table) rows() []string {
	_, records := tb.scan()
	return rowsOf(records)
}

func presented(p *present.Presenter, b vec.Batch) (records []arrow.RecordBatch) {
	err := p.Yielding(func(record arrow.RecordBatch) error {
		records = append(records, record)
		return nil
	})(b)
	return must(records, err)
}
