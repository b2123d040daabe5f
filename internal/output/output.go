// Package output writes rows for people and for programs: as a table of text, JSON lines,
// Parquet or Arrow.
package output

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
)

// Format names a way to write rows.
type Format string

// The formats.
const (
	Text        Format = "table"
	JSON        Format = "json"
	Parquet     Format = "parquet"
	ArrowFile   Format = "arrow-file"
	ArrowStream Format = "arrow"
)

var extensions = map[string]Format{
	".txt": Text, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON, ".parquet": Parquet,
	".arrow": ArrowFile, ".feather": ArrowFile, ".arrows": ArrowStream,
}

// FormatOf returns the format that a file's name implies.
func FormatOf(path string) (Format, error) {
	if format, known := extensions[strings.ToLower(filepath.Ext(path))]; known {
		return format, nil
	}
	return "", fault.Invalid("the name %s implies no format: end it in .parquet, .arrow, .arrows, .jsonl or .txt, or give --format", path)
}

// Rows is a stream of batches, each valid until the next.
type Rows interface {
	Schema() *arrow.Schema
	Next() bool
	RecordBatch() arrow.RecordBatch
	Err() error
}

// Screen bounds a table of text. Zero is no bound.
type Screen struct{ Width, Rows int }

// Write writes rows in any format but ArrowStream. If they fail midway, what it wrote does not end as a whole file would.
func Write(out io.Writer, rows Rows, format Format, screen Screen) (err error) {
	defer fault.Recover(&err)
	buffered := bufio.NewWriterSize(out, 64<<10)
	switch format {
	case JSON:
		err = writeJSON(buffered, rows)
	case Parquet:
		err = writeParquet(buffered, rows)
	case ArrowFile:
		err = writeArrowFile(buffered, rows)
	default:
		err = writeText(buffered, rows, screen)
	}
	return cmp.Or(err, buffered.Flush())
}

func each(rows Rows, write func(arrow.RecordBatch) error) error {
	for rows.Next() {
		if err := write(rows.RecordBatch()); err != nil {
			return err
		}
	}
	return rows.Err()
}

// ToFile replaces a file with what write gives, or leaves it as it was. A device or a pipe is
// written in place.
func ToFile(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, _ := os.Stat(path)
	if old != nil && !old.Mode().IsRegular() {
		special, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(special), special.Close())
	}
	// In a folder of its own, the new file takes its permissions from the umask.
	dir, err := os.MkdirTemp(filepath.Dir(path), ".flightd-")
	if err != nil {
		return &os.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
	}
	defer os.RemoveAll(dir)
	partial, err := os.Create(filepath.Join(dir, "partial"))
	if err != nil {
		return err
	}
	defer partial.Close()
	if err := write(partial); err != nil {
		return err
	}
	if old != nil {
		err = partial.Chmod(old.Mode().Perm())
	}
	if err := errors.Join(err, partial.Sync()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}
