package datafile

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
	"flightd/skip"
)

var footerProperties = parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy))

var errEnded = errors.New("the data file is already finished or aborted")

// Writer writes one file, from one goroutine. Between row groups it holds only their
// descriptions. Its owner ends it with a successful Finish, or with Abort.
type Writer struct {
	// MemoryBytes, if set, is the server's memory. The writer then refuses a nested value that could
	// not be read back in it.
	MemoryBytes int64

	ctx           context.Context
	out           store.Writer
	file          snapshot.File
	footer        *metadata.FileMetaDataBuilder
	index         index
	compatibility []snapshot.Compatibility
	// err is the first failure. Every later call returns it, so that an incomplete file is never finished.
	err error
}

// Create starts a file with these columns.
func Create(ctx context.Context, st store.Store, table snapshot.TableID, id snapshot.FileID, columns []snapshot.Column) (*Writer, error) {
	sc, err := parquetSchema(columns)
	if err != nil {
		return nil, err
	}
	w := &Writer{ctx: ctx, file: snapshot.File{Table: table, ID: id}, footer: metadata.NewFileMetadataBuilder(sc, footerProperties, nil)}
	for _, column := range columns {
		w.index.fields = append(w.index.fields, column.Plain())
		w.compatibility = append(w.compatibility, column.Compatibility())
	}
	if w.out, err = st.Create(ctx, w.file.Path()); err != nil {
		return nil, err
	}
	return w, nil
}

// WriteGroup writes plain arrays, which follow the columns, as one row group, or as several if a
// nested column is too large for one. It ignores an empty batch.
func (w *Writer) WriteGroup(b vec.Batch) error {
	if w.err == nil && b.Rows > 0 {
		w.err = w.check(b)
	}
	for w.err == nil && b.Rows > 0 {
		rows := groupRows(b)
		if w.err = w.writeGroup(b.Slice(0, rows)); rows == b.Rows {
			break
		}
		b = b.Slice(rows, b.Rows)
	}
	return w.err
}

func (w *Writer) writeGroup(b vec.Batch) (err error) {
	defer fault.Recover(&err)
	e := encoders.get()
	e.sink.start(w.out, w.file.Bytes)
	if w.file.Bytes == 0 {
		_, _ = e.sink.Write([]byte(magic))
	}
	stats, group := skip.NewStats(b.Rows, len(b.Columns)), w.footer.AppendRowGroup()
	for i, field := range w.index.fields {
		if err := w.checkSize(field, b.Columns[i]); err != nil {
			return err
		}
		c, err := e.writeChunk(group, field, b.Columns[i], stats)
		if err != nil {
			return err
		}
		w.index.addChunk(c)
		w.compatibility[i].BeyondMicros = w.compatibility[i].BeyondMicros || !fitsMicros(b.Columns[i].Data())
	}
	w.index.addGroup(stats)
	w.file.PlainBytes += b.Bytes()
	group.SetNumRows(b.Rows)
	if err := group.Finish(0, 0); err != nil {
		return err
	}
	defer encoders.put(e, cap(e.data)+cap(e.entries)+cap(e.pages.data)+e.pages.arena.Size())
	w.file.Bytes = e.sink.Tell()
	return e.sink.end()
}

func (w *Writer) check(b vec.Batch) error {
	if w.index.rows()+int64(b.Rows) > math.MaxUint32 {
		return fault.Exhausted("a data file holds fewer than 2^32 rows: set a smaller target file size")
	}
	fits := func(field column.Field, a arrow.Array) bool {
		return a.Len() == b.Rows && arrow.TypeEqual(a.DataType(), field.Type)
	}
	if !slices.EqualFunc(w.index.fields, b.Columns, fits) {
		return fmt.Errorf("a batch does not have the columns of data file %s", w.file.Path())
	}
	return w.ctx.Err()
}

// Bytes returns the size written so far.
func (w *Writer) Bytes() int64 { return w.file.Bytes }

// Finish writes the footer and syncs the file, but not its folder. It fills in all but the
// Partition, Cluster and Deleted of the result. A file needs at least one row.
func (w *Writer) Finish() (*snapshot.File, error) {
	if w.err == nil {
		w.err = w.finish()
	}
	if w.err != nil {
		return nil, w.err
	}
	w.err = errEnded
	f := w.file // A copy, so that the result does not keep the writer alive.
	f.Rows, f.Groups, f.Stats = w.index.rows(), len(w.index.groups), w.index.stats()
	for _, entry := range w.compatibility {
		if entry != (snapshot.Compatibility{Column: entry.Column}) {
			f.Compatibility = append(f.Compatibility, entry)
		}
	}
	return &f, nil
}

func (w *Writer) finish() (err error) {
	defer fault.Recover(&err)
	if len(w.index.groups) == 0 {
		return fmt.Errorf("data file %s has no rows", w.file.Path())
	}
	var footer []byte
	if footer, w.file.Footer, err = buildFooter(w.footer, &w.index); err != nil {
		return err
	}
	if _, err := w.out.Write(footer); err != nil {
		return err
	}
	w.file.Bytes += int64(len(footer))
	return w.out.Finish()
}

// Abort removes the file. It does nothing after a successful Finish.
func (w *Writer) Abort() {
	w.err = errEnded
	w.out.Abort()
}
