package output

import (
	"bytes"
	"encoding/binary"
	"io"
	"iter"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"flightd/internal/fault"
	"flightd/internal/wire"
)

const (
	// Each message of an Arrow stream starts with continuation and the size of its header.
	continuation = "\xff\xff\xff\xff"
	endOfStream  = continuation + "\x00\x00\x00\x00"
	// truncatedMessage announces a header that does not come. It ends a stream that failed,
	// because readers treat one that just stops between two batches as complete.
	truncatedMessage = continuation + "\x08\x00\x00\x00"
)

// WriteArrowStream writes a server's messages as they came. If they fail midway, so does a reader of the stream.
func WriteArrowStream(out io.Writer, messages iter.Seq2[*wire.Relayed, error]) error {
	write, begun := vectorWriter(out), false
	for m, err := range messages {
		if err != nil {
			if begun {
				_, _ = io.WriteString(out, truncatedMessage) // The first error is the one to report.
			}
			return err
		}
		if header := bytes.Join(m.Header, nil); len(header) > 0 { // Otherwise it has only app metadata.
			header, begun = append(header, make([]byte, -len(header)&7)...), true
			prefix := binary.LittleEndian.AppendUint32([]byte(continuation), uint32(len(header)))
			if err := write(append([][]byte{prefix, header}, m.Body...)); err != nil {
				return err
			}
		}
	}
	_, err := io.WriteString(out, endOfStream)
	return err
}

func writeArrowFile(out io.Writer, rows Rows) error {
	writer, err := ipc.NewFileWriter(out, ipc.WithSchema(rows.Schema()))
	if err != nil {
		return err
	}
	if err := each(rows, writer.Write); err != nil {
		if strings.Contains(err.Error(), "Dictionary replacement") {
			return fault.Invalid("a column's dictionary changes between batches, which an Arrow file cannot hold; write an Arrow stream (.arrows) or Parquet")
		}
		return err
	}
	return writer.Close()
}
