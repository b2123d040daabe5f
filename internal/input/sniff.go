package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"

	"flightd/internal/fault"
)

const (
	// headBytes is enough of a file to tell its format.
	headBytes    = 512
	arrowMagic   = "ARROW1"
	parquetMagic = "PAR1"
)

// Foreign is the error for data that flightd cannot load correctly, but a line of Python can.
type Foreign struct {
	Path, Reason string
	// Call is a format for the Python expression that reads the data with Module, given the path.
	Module, Call string
}

func (f *Foreign) Error() string { return f.Reason }

// open tells a file's format by its first bytes.
func (f *file) open(opened *os.File) (*decoder, error) {
	info, err := opened.Stat()
	if err != nil {
		return nil, err
	}
	whole := io.NewSectionReader(opened, 0, info.Size())
	head, err := io.ReadAll(io.NewSectionReader(opened, 0, headBytes))
	if err != nil {
		return nil, err
	}
	var d *decoder
	switch {
	case bytes.HasPrefix(head, []byte(parquetMagic)):
		d, err = openParquet(whole)
	case bytes.HasPrefix(head, []byte(arrowMagic)):
		d, err = openArrowFile(whole)
	case isArrowStream(head):
		d, err = openArrowStream(bufio.NewReader(whole))
	default:
		return nil, f.refuse(head)
	}
	if err != nil {
		return nil, unreadable(err)
	}
	return d, nil
}

// openPipe returns a decoder for an Arrow stream that is the only input. It copies any other pipe
// to an unlinked temporary file, and returns nil.
func (f *file) openPipe() (*decoder, error) {
	pipe := bufio.NewReader(f.pipe)
	head, err := pipe.Peek(headBytes)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case f.isOnly && isArrowStream(head):
		d, err := openArrowStream(pipe)
		if err != nil {
			return nil, unreadable(err)
		}
		return d, nil
	case !isArrowStream(head) && !bytes.HasPrefix(head, []byte(parquetMagic)) && !bytes.HasPrefix(head, []byte(arrowMagic)):
		return nil, f.refuse(head)
	}
	defer f.pipe.Close()
	if f.pipe, err = os.CreateTemp("", "flightd-put-"); err != nil {
		return nil, err
	}
	if err := os.Remove(f.pipe.Name()); err != nil {
		return nil, err
	}
	_, err = pipe.WriteTo(f.pipe)
	return nil, err
}

func isArrowStream(head []byte) bool { return bytes.HasPrefix(head, []byte{0xff, 0xff, 0xff, 0xff}) }

// refuse explains a file that is neither Parquet nor Arrow.
func (f *file) refuse(head []byte) error {
	const reason = "it is not a Parquet file, an Arrow file or an Arrow stream"
	switch {
	case len(head) == 0:
		return fault.Invalid("it is empty")
	case bytes.HasPrefix(head, []byte("PARE")) && bytes.Contains(head, []byte{0}):
		return fault.Invalid("it is encrypted Parquet, which flightd cannot read")
	case f.pipe != nil || !f.isOnly: // The suggested Python would load only this file, or nothing of a pipe.
		return fault.Invalid("%s; for CSV or JSON, put one such file by its name to see how to load it", reason)
	}
	// With a sample, DuckDB would read a late 00501 as 501, and round a late 2.5.
	return &Foreign{f.path, reason + ". If it is CSV (for JSON, write read_json), load it from Python", "duckdb", "duckdb.read_csv(%q, sample_size=-1)"}
}
