package flightsvc

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/budget"
	"flightd/internal/fault"
	"flightd/internal/ipccheck"
	"flightd/internal/vec"
	"flightd/internal/wire"
)

const (
	endMarker = "end"
	// No codec that Arrow has expands by more than this.
	maxExpansion = 1 << 16
)

// incoming reads an upload's IPC messages. It is also their allocator, to bound and reserve what
// a compressed one claims. The end of its call gives back what it still holds.
type incoming struct {
	ctx     context.Context
	pool    *budget.Pool
	stream  flight.DataStreamReader
	next    *flight.FlightData
	headers ipccheck.Stream

	wantsMarker, marked, ended bool
	// allowance is what the current message may still allocate, out of at most limit.
	limit, allowance int
	// batch holds what the latest batch was unpacked into, and dictionaries what the reader keeps.
	// The current message draws on unpacked, which is one of these.
	batch, unpacked *budget.Reservation
	dictionaries    map[int64]*budget.Reservation
	// failure is why reading stopped, as the IPC reader rewords errors.
	failure error
}

// incoming reads first, unless that is nil, and then the stream.
func (s *service) incoming(ctx context.Context, stream flight.DataStreamReader, first *flight.FlightData) *incoming {
	pool := s.db.Txns.Memory.Calls
	return &incoming{
		ctx: ctx, pool: pool, stream: stream, next: first, limit: s.db.Txns.Memory.MaxBatchBytes(),
		batch: pool.Reserve(ctx, budget.Batches), dictionaries: map[int64]*budget.Reservation{},
	}
}

func (in *incoming) source() (vec.Stream, error) {
	reader, err := ipc.NewReaderFromMessageReader(in, ipc.WithAllocator(in))
	if err != nil {
		if in.ended {
			return vec.Stream{}, fault.Invalid("the upload has no schema")
		}
		return vec.Stream{}, in.explain(err)
	}
	return vec.Stream{Schema: reader.Schema(), Each: func(yield func(arrow.RecordBatch) error) error {
		for reader.Next() {
			record := reader.RecordBatch()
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
	in.batch.Release()
	if data, in.next = in.next, nil; data == nil {
		data, err = in.stream.Recv()
	}
	if in.ended = errors.Is(err, io.EOF); !in.ended {
		in.failure = err
		return data, err
	}
	for _, dictionary := range in.dictionaries {
		dictionary.Release()
	}
	return nil, err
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
		default:
			if in.failure = in.admit(data); in.failure != nil {
				return nil, in.failure
			}
			return wire.Message(data.DataHeader, data.DataBody), nil
		}
	}
}

func (in *incoming) admit(data *flight.FlightData) error {
	if in.wantsMarker && in.marked {
		return fault.Invalid("the upload goes on after its end marker; nothing was written")
	}
	message, err := in.headers.Check(data.DataHeader, len(data.DataBody))
	in.unpacked, in.allowance = in.batch, min(in.limit, 1<<20+maxExpansion*len(data.DataBody))
	if err != nil || message.Dictionary == nil {
		return err
	}
	if in.unpacked = in.dictionaries[*message.Dictionary]; in.unpacked == nil {
		in.unpacked = in.pool.Reserve(in.ctx, budget.Batches)
		in.dictionaries[*message.Dictionary] = in.unpacked
	}
	if !message.Delta {
		in.unpacked.Release()
	}
	return in.unpacked.Grow(in.ctx, int64(len(data.DataHeader)+len(data.DataBody)))
}

func (*incoming) Retain()  {}
func (*incoming) Release() {}

// Allocate implements memory.Allocator, which can refuse only by a panic. The reader recovers it.
func (in *incoming) Allocate(size int) []byte {
	if size < 0 || size > in.allowance {
		in.failure = fault.Exhausted("a compressed message claims a buffer of %d bytes, more than it can hold "+
			"or than the %d that a message may have; send smaller batches", size, in.limit)
	} else {
		in.failure = in.unpacked.Grow(in.ctx, int64(size))
	}
	if in.failure != nil {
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
