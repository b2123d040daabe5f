package dml

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/conform"
	"flightd/internal/conform/cast"
	"flightd/internal/conform/evolve"
	"flightd/internal/conform/present"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/snapshot"
	"flightd/internal/spill"
	"flightd/internal/txn"
	"flightd/internal/vec"
)

const (
	// A merge indexes one part in blockShare of the server's memory at once, up to maxBlockBytes.
	blockShare    = 32
	maxBlockBytes = 256 << 20
	// It passes rows on in batches of about these sizes.
	mergeBatchRows  = 1 << 15
	mergeBatchBytes = 2 << 20
	// smallSourceBytes is the size up to which a source is not worth a file, unless a transaction keeps it.
	smallSourceBytes = 128 << 10
)

// source is the rows that a merge was sent, in their own plain types. It depends on no version of
// the table, so a merge can start over with it.
type source struct {
	spill.Batches
	// schema gives the columns negative ids, which no table has, and lets all of them be null.
	schema *snapshot.Schema
	// declared is the same columns as the stream declares them.
	declared []snapshot.Column
}

// receiveSource writes a stream to the transaction's temporary files. It calls grown after each batch.
func receiveSource(ctx context.Context, t *txn.Txn, stream vec.Stream, grown func(*source) error) (*source, error) {
	var id int32
	declared, err := evolve.NewSchema(stream.Schema, func() int32 { id--; return id })
	if err != nil {
		return nil, err
	}
	columns := slices.Clone(declared.Columns)
	for i := range columns {
		columns[i].Field.Nullable = true
	}
	decoded := t.Memory.Calls.Reserve(ctx, budget.Batches)
	defer decoded.Release()
	converter, err := conform.NewConverter(snapshot.NewSchema(columns, declared.Metadata), stream.Schema, conform.Options{
		MaxBytes: int64(t.Memory.MaxBatchBytes()), Reserve: func(bytes int64) error { return decoded.Grow(ctx, bytes) },
	})
	if err != nil {
		return nil, err
	}
	s, encoder := &source{schema: converter.Schema(), declared: declared.Columns}, new(spill.Encoder)
	if err := stream.Each(func(record arrow.RecordBatch) error {
		defer decoded.Release()
		b, err := converter.Convert(record)
		if err != nil {
			return err
		}
		for piece := range b.Split(mergeBatchRows, mergeBatchBytes) {
			files := &t.Spill
			if !t.Explicit() && s.Bytes+piece.Bytes() <= smallSourceBytes {
				files = nil
			}
			if err := s.Add(files, encoder, piece); err != nil {
				return err
			}
		}
		s.schema = converter.Schema()
		return grown(s)
	}); err != nil {
		return nil, err
	}
	return s, converter.Finish()
}

// Append adds the rows of another held upload of the same merge.
func (s *source) Append(part txn.Source) (err error) {
	other, columns := part.(*source), slices.Clone(s.schema.Columns)
	if !slices.EqualFunc(s.schema.Fields(), other.schema.Fields(), func(a, b column.Field) bool { return a.Name == b.Name && arrow.TypeEqual(a.Type, b.Type) }) {
		return fault.Invalid("the held uploads of a merge are one source, and these differ in their columns or types; give them one schema")
	}
	for i := range columns {
		if columns[i], _, err = evolve.Merge(columns[i], other.schema.Columns[i]); err != nil {
			return err
		}
	}
	s.schema = snapshot.NewSchema(columns, s.schema.Metadata)
	s.Batches.Append(&other.Batches)
	return nil
}

// evolve uploads no rows of some of the source's columns. That changes the table as appending them
// would: it creates the table, adds columns and categories, and gives a type to columns that had none.
func (s *source) evolve(ctx context.Context, t *txn.Txn, table *snapshot.Snapshot, sent []int, o ingest.Options) (*ingest.Upload, error) {
	columns, names := make([]snapshot.Column, len(sent)), make([]string, len(sent))
	for i, at := range sent {
		columns[i], names[i] = s.schema.Columns[at], s.schema.Names()[at]
		columns[i].Field.Nullable = s.declared[at].Field.Nullable
	}
	// An append needs every column that is not null, and a merge only to insert.
	omitted := map[int32]bool{}
	if table.Exists() {
		sources, err := sourcesOf(table.Schema, names)
		if err != nil {
			return nil, err
		}
		for i, column := range table.Schema.Columns {
			if sources[i] < 0 && !column.Field.Nullable {
				columns, omitted[column.ID] = append(columns, column), true
			}
		}
	}
	presenter, empty := present.New(columns, s.schema), vec.Batch{}
	for _, column := range columns {
		empty.Columns = append(empty.Columns, vec.Nulls(vec.Plain(column.Field.Type), 0))
	}
	u, err := ingest.Write(ctx, t, table, vec.Stream{Schema: presenter.Schema(), Each: func(yield func(arrow.RecordBatch) error) error {
		return presenter.Yielding(yield)(empty)
	}}, o)
	if err == nil {
		u.Copied = omitted
	}
	return u, err
}

// sourcesOf returns, for each of a table's columns, the position of the name that means it, or -1.
func sourcesOf(table *snapshot.Schema, names []string) ([]int, error) {
	targets, err := cast.MatchNames(names, table.Names())
	sources := slices.Repeat([]int{-1}, len(table.Columns))
	for i, target := range targets {
		if target >= 0 {
			sources[target] = i
		}
	}
	return sources, err
}
