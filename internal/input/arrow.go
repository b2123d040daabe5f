package input

import (
	"errors"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// maxBodyBytes bounds a batch of an Arrow stream, which is read whole. A damaged length must not
// take all memory.
const maxBodyBytes = 2 * math.MaxInt32

func openArrowFile(whole *io.SectionReader) (*decoder, error) {
	reader, err := ipc.NewFileReader(whole, ipc.WithBodySizeLimit(whole.Size()))
	if err != nil {
		return nil, err
	}
	read := 0
	return &decoder{reader.Schema(), func() (arrow.RecordBatch, error) {
		if read == reader.NumRecords() {
			return nil, io.EOF
		}
		read++
		record, err := reader.RecordBatchAt(read - 1)
		return record, notTheEnd(err)
	}}, nil
}

func openArrowStream(stream io.Reader) (*decoder, error) {
	reader, err := ipc.NewReader(endless{stream}, ipc.WithBodySizeLimit(maxBodyBytes))
	if err != nil {
		return nil, err
	}
	return &decoder{reader.Schema(), func() (arrow.RecordBatch, error) {
		if reader.Next() {
			return reader.RecordBatch(), nil
		} else if err := reader.Err(); err != nil {
			return nil, notTheEnd(err)
		}
		if more, _ := stream.Read(make([]byte, 1)); more > 0 {
			return nil, errors.New("more data follows the end of the stream; give each stream as a file of its own")
		}
		return nil, io.EOF
	}}, nil
}

var errCutShort = errors.New("it stops before its end marker, so whatever wrote it did not finish")

// endless makes the end of the bytes an error. Arrow's readers take it for the end of the stream,
// so a writer that died between two batches would have half its rows loaded.
type endless struct{ io.Reader }

func (e endless) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	return n, notTheEnd(err)
}

// notTheEnd keeps a read that ran out of bytes from passing for the end of the rows.
func notTheEnd(err error) error {
	if errors.Is(err, io.EOF) {
		return errCutShort
	}
	return err
}
