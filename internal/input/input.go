// Package input reads Parquet and Arrow files, and folders of them, as one stream of batches
// with the values that pyarrow reads.
package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Rows is the rows of some files, under one schema.
type Rows struct {
	Schema *arrow.Schema
	files  []*file
	// Done counts the files that have been read to their end.
	Done int
}

// file is one input. Unless it has a stream, it is opened twice: for its schema, then for its rows.
type file struct {
	path string
	// isOnly is whether it is the only input.
	isOnly bool
	// pipe is the open pipe or its copy on disk. It is nil for a regular file.
	pipe *os.File
	// stream reads a pipe of Arrow batches that is the only input, without a copy.
	stream     *decoder
	schema     *arrow.Schema
	partitions map[string]string
	// keys lists the keys of partitions, outermost folder first.
	keys []string
}

// decoder reads one file.
type decoder struct {
	schema *arrow.Schema
	// next returns io.EOF after the last batch. A batch is valid until the next call.
	// Its columns may still need a cast to schema's types.
	next func() (arrow.RecordBatch, error)
}

// Open finds the files and reads their schemas. Table is called only if there are Hive-style
// folders, and returns the schema whose types their values should take, or nil.
func Open(ctx context.Context, paths []string, table func() (*arrow.Schema, error)) (_ *Rows, err error) {
	r := &Rows{}
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	for _, path := range paths {
		if err := r.add(path); err != nil {
			return nil, err
		}
	}
	for _, f := range r.files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		f.isOnly = len(r.files) == 1
		if err := f.readSchema(); err != nil {
			return nil, f.withPath(err)
		}
	}
	r.Schema, err = unifySchemas(r.files, table)
	return r, err
}

// Files counts the inputs.
func (r *Rows) Files() int { return len(r.files) }

// Close frees pipes and their copies on disk.
func (r *Rows) Close() {
	for _, f := range r.files {
		if f.pipe != nil {
			f.pipe.Close()
		}
	}
}

// Repeatable reports whether Each may be called more than once.
func (r *Rows) Repeatable() bool { return r.files[0].stream == nil }

// Each passes on every row, in batches that suit a Flight message.
func (r *Rows) Each(yield func(arrow.RecordBatch) error) error {
	r.Done = 0
	for _, f := range r.files {
		var yieldErr error
		err := f.read(r.Schema, func(record arrow.RecordBatch) error {
			yieldErr = yield(record)
			return yieldErr
		})
		if yieldErr != nil {
			return yieldErr
		} else if err != nil {
			return f.withPath(err)
		}
		r.Done++
	}
	return nil
}

// readSchema reads the schema. A pipe is copied to disk first, unless it is an Arrow stream and the only input.
func (f *file) readSchema() (err error) {
	defer recoverUnreadable(&err)
	if f.pipe != nil {
		if f.stream, err = f.openPipe(); err != nil {
			return err
		} else if f.stream != nil {
			f.schema = f.stream.schema
			return nil
		}
	}
	return f.decode(func(d *decoder) error {
		f.schema = d.schema
		return nil
	})
}

func (f *file) decode(use func(*decoder) error) (err error) {
	if f.stream != nil {
		return use(f.stream)
	}
	opened := f.pipe
	if opened == nil {
		if opened, err = os.Open(f.path); err != nil {
			return err
		}
		defer opened.Close()
	}
	d, err := f.open(opened)
	if err != nil {
		return err
	}
	return use(d)
}

func (f *file) read(schema *arrow.Schema, yield func(arrow.RecordBatch) error) (err error) {
	defer recoverUnreadable(&err)
	return f.decode(func(d *decoder) error {
		if !d.schema.Equal(f.schema) {
			return errors.New("its columns changed while it was being read")
		}
		adapter := newAdapter(f, schema)
		for {
			record, err := d.next()
			if errors.Is(err, io.EOF) {
				return adapter.finish()
			} else if err != nil {
				return unreadable(err)
			}
			if err := adapter.adapt(record, yield); err != nil {
				return err
			}
		}
	})
}

func (f *file) withPath(err error) error {
	if errors.As(err, new(*os.PathError)) {
		return err
	}
	if f.path == Stdin {
		return fmt.Errorf("standard input: %w", err)
	}
	return fmt.Errorf("%s: %w", f.path, err)
}

func unreadable(cause any) error {
	if strings.Contains(fmt.Sprint(cause), "INT96") {
		return fault.Invalid(`an INT96 timestamp is outside the years 1677 to 2262, which nanoseconds can hold; ` +
			`load it from Python, with pyarrow.parquet.read_table(path, coerce_int96_timestamp_unit="us")`)
	}
	return fault.Invalid("it is damaged, or has something that flightd cannot read (%v); if pyarrow reads it, load it from Python", cause)
}

// recoverUnreadable is for arrow-go's readers, which panic on some bad files.
func recoverUnreadable(err *error) {
	if cause := recover(); cause != nil {
		*err = unreadable(cause)
	}
}
