package ipccheck

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"flightd/internal/fault"
)

// ReadSchema decodes a serialized schema.
func ReadSchema(message []byte) (*arrow.Schema, error) {
	reader, err := new(Stream).open(message)
	if err != nil {
		return nil, err
	}
	return reader.Schema(), nil
}

// OpenStored reads an uncompressed stream that flightd wrote. A table can outgrow what one request
// may hold, so the limits rise with the stream's size.
func OpenStored(stream []byte) (*ipc.Reader, error) {
	return (&Stream{storedBytes: len(stream)}).open(stream)
}

func (s *Stream) open(stream []byte) (*ipc.Reader, error) {
	for rest := stream; ; {
		if rest = bytes.TrimPrefix(rest, []byte{0xff, 0xff, 0xff, 0xff}); len(rest) < 4 || binary.LittleEndian.Uint32(rest) == 0 {
			break
		}
		b := &buffer{bytes: rest}
		end := 4 + int(b.read(0, 4))
		body := b.number(b.follow(4), messageBodyLength, 8)
		if b.err != nil || body < 0 || body > int64(len(rest)-end) {
			return nil, fault.Invalid("it is cut short")
		}
		if _, err := s.Check(rest[4:end], int(body)); err != nil {
			return nil, err
		}
		rest = rest[end+int(body):]
	}
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, fault.Invalid("%v", err)
	}
	return reader, nil
}
