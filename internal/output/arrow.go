package output

import (
	"bufio"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"flightd/internal/fault"
)

// brokenMessage promises a message that never comes. Readers take a stream that merely stops
// between two batches for a whole one.
const brokenMessage = "\xff\xff\xff\xff\x08\x00\x00\x00"

func writeArrowStream(out io.Writer, rows Rows) error {
	buffered := bufio.NewWriter(out)
	writer := ipc.NewWriter(buffered, ipc.WithSchema(rows.Schema()))
	if err := each(rows, writer.Write); err != nil {
		_, _ = buffered.WriteString(brokenMessage) // The first error is the one to report.
		_ = buffered.Flush()
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func writeArrowFile(out io.Writer, rows Rows) error {
	buffered := bufio.NewWriter(out)
	writer, err := ipc.NewFileWriter(buffered, ipc.WithSchema(rows.Schema()))
	if err != nil {
		return err
	}
	if err := each(rows, writer.Write); err != nil {
		if strings.Contains(err.Error(), "Dictionary replacement") {
			return fault.Invalid("a column's dictionary changes between batches, which an Arrow file cannot hold; write an Arrow stream (.arrows) or Parquet")
		}
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}
