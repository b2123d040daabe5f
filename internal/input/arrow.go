package input

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/ipccheck"
	"flightd/internal/wire"
)

// maxBufferBytes bounds what a file may claim at once. A damaged length must not take all memory.
const maxBufferBytes = 4 << 30

var errTruncated = errors.New("it stops before its end marker, so whatever wrote it did not finish")

func openArrowFile(whole *io.SectionReader) (*decoder, error) {
	// The file ends with its footer, the footer's length and the magic word.
	var tail [10]byte
	_, err := whole.ReadAt(tail[:], whole.Size()-int64(len(tail)))
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	start := whole.Size() - int64(len(tail)) - length
	if err != nil || string(tail[4:]) != arrowMagic || start < 0 {
		return nil, errTruncated
	}
	footer, err := io.ReadAll(io.NewSectionReader(whole, start, length))
	if err := errors.Join(err, ipccheck.CheckFooter(footer)); err != nil {
		return nil, err
	}
	reader, err := ipc.NewFileReader(whole, ipc.WithBodySizeLimit(whole.Size()), ipc.WithAllocator(allocator))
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
		return record, eofAsTruncation(err)
	}}, nil
}

func openArrowStream(stream io.Reader) (*decoder, error) {
	reader, err := ipc.NewReaderFromMessageReader(&messageReader{from: stream}, ipc.WithAllocator(allocator))
	if err != nil {
		return nil, err
	}
	return &decoder{reader.Schema(), func() (arrow.RecordBatch, error) {
		if reader.Next() {
			return reader.RecordBatch(), nil
		} else if err := reader.Err(); err != nil {
			return nil, eofAsTruncation(err)
		}
		if more, _ := stream.Read(make([]byte, 1)); more > 0 {
			return nil, errors.New("more data follows the end of the stream; give each stream as a file of its own")
		}
		return nil, io.EOF
	}}, nil
}

// messageReader checks each message of a stream, and ends only at its end marker. Arrow's own readers
// also end where the bytes do, so a writer that died between two batches would have half its rows loaded.
type messageReader struct {
	from    io.Reader
	checked ipccheck.Stream
}

func (m *messageReader) Message() (*ipc.Message, error) {
	prefix, err := m.read(8)
	if err != nil {
		return nil, err
	} else if !isArrowStream(prefix) {
		return nil, errors.New("a message does not start where the last one ends")
	}
	header, err := m.read(int64(binary.LittleEndian.Uint32(prefix[4:])))
	if err != nil {
		return nil, err
	} else if len(header) == 0 {
		return nil, io.EOF
	}
	body, err := m.read(wire.Message(header, nil).BodyLen())
	if err == nil {
		_, err = m.checked.Check(header, len(body))
	}
	return wire.Message(header, body), err
}

func (m *messageReader) read(size int64) ([]byte, error) {
	bytes := allocator.Allocate(int(size))
	_, err := io.ReadFull(m.from, bytes)
	return bytes, eofAsTruncation(err)
}

func (*messageReader) Retain()  {}
func (*messageReader) Release() {}

// eofAsTruncation replaces io.EOF, which callers would take for the end of the rows.
func eofAsTruncation(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errTruncated
	}
	return err
}

// boundedAllocator panics on a huge size, as an allocator returns no error. That panic can be
// recovered from, and running out of memory cannot.
type boundedAllocator struct{ memory.Allocator }

var allocator = boundedAllocator{memory.NewGoAllocator()}

func (b boundedAllocator) Allocate(size int) []byte {
	if size < 0 || size > maxBufferBytes {
		panic(fmt.Sprintf("it claims %d bytes in one piece, and the limit is %d", size, maxBufferBytes))
	}
	return b.Allocator.Allocate(size)
}
