package flightsvc

import (
	"encoding/json"
	"errors"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/fault"
	"flightd/internal/table"
)

const endMarker = "end"

func (s *service) DoPut(stream flight.FlightService_DoPutServer) error {
	first, err := stream.Recv()
	if errors.Is(err, io.EOF) {
		return fault.Invalid("the upload has no descriptor")
	} else if err != nil {
		return err
	}
	if message := flightSQL(first.FlightDescriptor.GetCmd()); message != nil {
		return s.putFlightSQL(message, first, stream)
	}
	text, err := command(first.FlightDescriptor)
	if err != nil {
		return err
	}
	request, err := decode[table.PutRequest]("the command", text)
	if err != nil {
		return err
	}
	in := &incoming{stream: stream, next: first, wantsMarker: request.EndMarker, limit: s.db.MaxBatchBytes()}
	source, err := in.source()
	if err != nil {
		return err
	}
	outcome, err := s.db.Put(stream.Context(), request, source)
	if err == nil {
		err = in.drain() // A repeat is answered unread.
	}
	if err != nil {
		return err
	}
	reply, err := json.Marshal(outcome)
	if err != nil {
		return err
	}
	return stream.Send(&flight.PutResult{AppMetadata: reply})
}

// incoming reads an upload's IPC messages. It is also their allocator, to bound what a
// compressed one may claim.
type incoming struct {
	stream flight.DataStreamReader
	next   *flight.FlightData

	wantsMarker, marked, ended bool
	// allowance is what the current message may still allocate, out of at most limit.
	limit, allowance int
	// failure is why reading stopped, as the IPC reader rewords errors.
	failure error
}

func (in *incoming) source() (table.Source, error) {
	reader, err := ipc.NewReaderFromMessageReader(in, ipc.WithAllocator(in))
	if err != nil {
		if in.ended {
			return table.Source{}, fault.Invalid("the upload has no schema")
		}
		return table.Source{}, in.explain(err)
	}
	return table.Source{Schema: reader.Schema(), Each: func(yield func(arrow.RecordBatch) error) error {
		for reader.Next() {
			record := reader.RecordBatch()
			if rows := record.NumRows(); rows < 0 || rows > math.MaxInt32 {
				return fault.Exhausted("a batch may have %d rows, and this one claims %d", math.MaxInt32, rows)
			}
			record.Retain() // The reader would release it while its rows wait to be written.
			if err := yield(record); err != nil {
				return err
			}
		}
		switch {
		case reader.Err() != nil || !in.ended:
			return in.explain(reader.Err())
		case in.wantsMarker && !in.marked:
			return fault.Invalid("the upload ended without the metadata message %q that end_marker promised; nothing was written", endMarker)
		}
		return nil
	}}, nil
}

func (in *incoming) explain(err error) error {
	if in.failure != nil {
		return in.failure
	}
	return fault.Invalid("the upload is not a valid Arrow stream: %v", err)
}

func (in *incoming) receive() (data *flight.FlightData, err error) {
	if data, in.next = in.next, nil; data == nil {
		data, err = in.stream.Recv()
	}
	if in.ended = errors.Is(err, io.EOF); !in.ended {
		in.failure = err
	}
	return data, err
}

// drain reads what is left of the upload, since clients take an early answer for a failure.
func (in *incoming) drain() error {
	for !in.ended {
		if _, err := in.receive(); err != nil && !in.ended {
			return err
		}
	}
	return nil
}

// Message implements ipc.MessageReader.
func (in *incoming) Message() (*ipc.Message, error) {
	for {
		data, err := in.receive()
		switch {
		case err != nil:
			return nil, err
		case len(data.DataHeader) == 0:
			in.marked = in.marked || string(data.AppMetadata) == endMarker
		case in.wantsMarker && in.marked:
			in.failure = fault.Invalid("the upload goes on after its end marker; nothing was written")
			return nil, in.failure
		default:
			// No codec that Arrow has expands by more than this.
			const maxExpansion = 1 << 16
			in.allowance = min(in.limit, 1<<20+maxExpansion*len(data.DataBody))
			return ipcMessage(data.DataHeader, data.DataBody), nil
		}
	}
}

func (*incoming) Retain()  {}
func (*incoming) Release() {}

// Allocate implements memory.Allocator, which can refuse only by a panic. The reader recovers it.
func (in *incoming) Allocate(size int) []byte {
	if size < 0 || size > in.allowance {
		in.failure = fault.Exhausted("a compressed message claims a buffer of %d bytes, more than it can hold "+
			"or than the %d that a message may have; send smaller batches", size, in.limit)
		panic(in.failure)
	}
	in.allowance -= size
	return memory.DefaultAllocator.Allocate(size)
}

func (in *incoming) Reallocate(size int, old []byte) []byte {
	grown := in.Allocate(size)
	copy(grown, old)
	return grown
}

func (*incoming) Free([]byte) {}
