package ingest

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/budget"
	"flightd/internal/conform"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
	"flightd/scan"
)

// Env is what writing files takes, on the server or on another machine.
type Env struct {
	Store   store.Store
	Memory  *budget.Budget
	NewFile func(context.Context, snapshot.TableID) (snapshot.FileID, error)
}

// streamWriter checks and casts the batches of one stream, and writes them as a table's files.
type streamWriter struct {
	*conform.Converter
	env         Env
	table       snapshot.TableID
	partitionBy []int32
	// decoded covers the batch that is being converted.
	decoded *budget.Reservation
}

func newStreamWriter(ctx context.Context, env Env, table snapshot.TableID, schema *snapshot.Schema, sent *arrow.Schema, o conform.Options) (*streamWriter, error) {
	decoded := env.Memory.Calls.Reserve(ctx, budget.Batches)
	o.MaxBytes, o.Reserve = int64(env.Memory.MaxBatchBytes()), func(bytes int64) error { return decoded.Grow(ctx, bytes) }
	converter, err := conform.NewConverter(schema, sent, o)
	return &streamWriter{converter, env, table, o.PartitionBy, decoded}, err
}

// write returns the files once they are durable, with the positions of the rows for which isUpdate, if set, was true.
func (w *streamWriter) write(ctx context.Context, source vec.Stream, isUpdate func() bool) ([]*snapshot.File, scan.Matches, error) {
	files, updated, err := writeFiles(ctx, w.env, w.table, w.Columns(), w.partitionBy, func(add func(rows) error) error {
		return source.Each(func(record arrow.RecordBatch) error {
			defer w.decoded.Release() // The fileWriter has reserved the rows by then.
			b, err := w.Convert(record)
			if err != nil {
				return err
			}
			b, release := keep(b, record, int64(w.env.Memory.MaxPooledBytes()))
			return add(rows{b, isUpdate != nil && isUpdate(), release})
		})
	})
	if err == nil {
		err = w.Finish()
	}
	return files, updated, err
}
