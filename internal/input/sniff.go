package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"flightd/internal/fault"
)

const (
	// headBytes is enough of a file to tell its format.
	headBytes    = 512
	arrowMagic   = "ARROW1"
	parquetMagic = "PAR1"
)

// Foreign is the error for data that a line of Python loads rightly, and flightd does not.
type Foreign struct {
	Path, Kind string
	// call reads the data with module, given the path.
	module, call string
}

func (f *Foreign) Error() string { return "it is " + f.Kind }

// Python returns a module, and an expression that reads the data with it.
func (f *Foreign) Python() (module, expression string) {
	if f.Path == Stdin {
		return f.module + ", sys", fmt.Sprintf(f.call, "sys.stdin.buffer")
	}
	return f.module, fmt.Sprintf(f.call, strconv.Quote(f.Path))
}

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
		return nil, refuse(f.path, head)
	}
	if err != nil {
		return nil, unreadable(err)
	}
	return d, nil
}

// settle returns the decoder of a lone Arrow stream. It copies any other pipe to a file that has no name.
func (f *file) settle(alone bool) (*decoder, error) {
	pipe := bufio.NewReader(f.held)
	head, err := pipe.Peek(headBytes)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case alone && isArrowStream(head):
		d, err := openArrowStream(pipe)
		if err != nil {
			return nil, unreadable(err)
		}
		return d, nil
	case !isArrowStream(head) && !bytes.HasPrefix(head, []byte(parquetMagic)) && !bytes.HasPrefix(head, []byte(arrowMagic)):
		return nil, refuse(f.path, head)
	}
	defer f.held.Close()
	if f.held, err = os.CreateTemp("", "flightd-put-"); err != nil {
		return nil, err
	}
	if err := os.Remove(f.held.Name()); err != nil {
		return nil, err
	}
	_, err = pipe.WriteTo(f.held)
	return nil, err
}

func isArrowStream(head []byte) bool { return bytes.HasPrefix(head, []byte{0xff, 0xff, 0xff, 0xff}) }

// refuse says what a file is, if it is neither Parquet nor Arrow.
func refuse(path string, head []byte) error {
	name := strings.ToLower(path)
	for _, compressed := range []string{".gz", ".bz2", ".zst", ".lz4"} {
		name = strings.TrimSuffix(name, compressed)
	}
	extension := filepath.Ext(name)
	line, _, _ := strings.Cut(strings.TrimPrefix(string(head), "\uFEFF"), "\n")
	text := !bytes.Contains(head, []byte{0})
	delimiter := ","
	for _, other := range []string{"\t", ";", "|"} {
		if text && strings.Count(line, other) > strings.Count(line, delimiter) || other == "\t" && extension == ".tsv" {
			delimiter = other
		}
	}
	switch {
	case len(head) == 0:
		return fault.Invalid("it is empty")
	case strings.HasPrefix(line, "PARE") && !text:
		return fault.Invalid("it is encrypted Parquet, which flightd cannot read")
	case strings.HasPrefix(line, "FEA1") && !text:
		return &Foreign{path, "in version 1 of Feather", "pyarrow.feather", "pyarrow.feather.read_table(%s)"}
	case text && strings.HasPrefix(line, "{") || extension == ".jsonl" || extension == ".ndjson":
		return &Foreign{path, "JSON, which does not say its columns' types", "pyarrow.json", "pyarrow.json.read_json(%s)"}
	case text && strings.Contains(line, delimiter) && extension != ".json" || extension == ".csv" || extension == ".tsv":
		options := "newlines_in_values=True"
		if delimiter != "," {
			options += ", delimiter=" + strconv.Quote(delimiter)
		}
		return &Foreign{path, "CSV, which does not say its columns' types", "pyarrow.csv as csv", "csv.read_csv(%s, parse_options=csv.ParseOptions(" + options + "))"}
	}
	return fault.Invalid("it is not a Parquet file, an Arrow file or an Arrow stream")
}
