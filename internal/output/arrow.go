package output

import (
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"flightd/internal/fault"
)

// truncatedMessage is the header of an IPC message with no body. It ends a stream that failed,
// because readers treat one that just stops between two batches as complete.
const truncatedMessage = "\xff\xff\xff\xff\x08\x00\x00\x00"

func writeArrowStream(out io.Writer, rows Rows) error {
	writer := ipc.NewWriter(out, ipc.WithSchema(rows.Schema()))
	if err := each(rows, writer.Write); err != nil {
		_, _ = io.WriteString(out, truncatedMessage) // The first error is the one to report.
		return err
	}
	return writer.Close()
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
