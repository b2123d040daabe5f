package wire

import (
	"encoding/binary"
	"errors"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// headerField is the number of FlightData.data_header.
const headerField = 2

// Relayed is the Arrow message in a FlightData, for a receiver that only passes it on. Its bytes stay
// in gRPC's buffers, and are valid until Free or the next RecvMsg into it.
type Relayed struct {
	Header, Body [][]byte

	buffers mem.BufferSlice
}

// Free gives the buffers back to gRPC.
func (m *Relayed) Free() {
	m.buffers.Free()
	*m = Relayed{Header: m.Header[:0], Body: m.Body[:0]}
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	m, ok := v.(*Relayed)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	m.Free()
	data.Ref()
	m.buffers = data
	r := data.Reader()
	defer r.Close()
	for r.Remaining() > 0 {
		tag, tagErr := binary.ReadUvarint(r)
		size, err := binary.ReadUvarint(r)
		number, kind := protowire.DecodeTag(tag)
		switch {
		case tagErr != nil || err != nil || kind != protowire.BytesType || size > uint64(r.Remaining()):
			return errors.New("the message is not a FlightData") // Each of its fields has a length and bytes.
		case number == headerField:
			m.Header, err = r.Peek(int(size), m.Header[:0])
		case number == BodyField:
			m.Body, err = r.Peek(int(size), m.Body[:0])
		}
		if err == nil {
			_, err = r.Discard(int(size))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
