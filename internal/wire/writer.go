package wire

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Stream is either end of a call that uses Codec.
type Stream interface{ SendMsg(any) error }

// NewWriter sends batches without a copy, so their bytes must not change before AfterSent says so. The descriptor goes
// with the first message, and the metadata with the first batch. Either may be nil.
func NewWriter(stream Stream, schema *arrow.Schema, descriptor *flight.FlightDescriptor, metadata []byte) *Writer {
	sender := &payloadSender{stream: stream, descriptor: descriptor, metadata: metadata}
	return &Writer{Writer: ipc.NewWriterWithPayloadWriter(sender, ipc.WithSchema(schema)), sender: sender}
}

type payloadSender struct {
	stream     Stream
	descriptor *flight.FlightDescriptor
	metadata   []byte
	last       *sentMessage
}

func (*payloadSender) Start() error { return nil }

func (p *payloadSender) Close() error {
	p.last.free()
	p.last = nil
	return nil
}

func (p *payloadSender) WritePayload(payload ipc.Payload) error {
	header := slices.Clone(payload.Meta().Bytes())
	message := &Outgoing{FlightData: &flight.FlightData{DataHeader: header, FlightDescriptor: p.descriptor}}
	p.descriptor = nil
	if p.metadata != nil && Message(header, nil).Type() == ipc.MessageRecordBatch {
		message.AppMetadata, p.metadata = p.metadata, nil
	}
	if err := payload.SerializeBody(message); err != nil {
		return err
	}
	p.last.free()
	p.last = newSentMessage()
	message.Body = append(message.Body, p.last.end)
	return p.stream.SendMsg(message)
}

// Message returns the IPC message that a FlightData holds.
func Message(header, body []byte) *ipc.Message {
	// arrow-go would follow a wrong offset into spare capacity.
	return ipc.NewMessage(memory.NewBufferBytes(header), memory.NewBufferBytes(slices.Clip(body)))
}
