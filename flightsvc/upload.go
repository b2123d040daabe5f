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

// uploadReader gives an upload's IPC messages to arrow-go's reader, after checking their headers. It is
// also that reader's allocator, so that it can bound and reserve the memory of a decompressed message.
// What it has reserved is released when the call ends.
type uploadReader struct {
	ctx  context.Context
	pool *budget.Pool
	// pending is read first, and then stream, unless that is nil.
	pending []*flight.FlightData
	stream  flight.DataStreamReader
	headers ipccheck.Stream
	// body is that of the latest message, which wire.Buffers may have back if it has at most maxPooled bytes.
	body      []byte
	maxPooled int

	wantsMarker, sawMarker, ended bool
	// allowance is what the current message may still allocate. It starts at limit or below.
	limit, allowance int
	// batch covers the latest batch, and dictionaries those that arrow-go's reader keeps.
	// current is the one of these that the current message's allocations count in.
	batch, current *budget.Reservation
	dictionaries   map[int64]*budget.Reservation
	// failure is why reading stopped. It is kept because arrow-go's reader rewords errors.
	failure error
}

func (s *service) readUpload(ctx context.Context, stream flight.DataStreamReader, pending ...*flight.FlightData) *uploadReader {
	pool := s.db.Txns.Memory.Calls
	return &uploadReader{
		ctx: ctx, pool: pool, stream: stream, pending: pending, limit: s.db.Txns.Memory.MaxBatchBytes(),
		batch: pool.Reserve(ctx, budget.Batches), dictionaries: map[int64]*budget.Reservation{}, maxPooled: s.db.Txns.Memory.MaxPooledBytes(),
	}
}

func (in *uploadReader) rows() (vec.Stream, error) {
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
			if err := yield(in.recyclable(record)); err != nil {
				return err
			}
		}
		switch {
		case reader.Err() != nil || !in.ended:
			return in.explain(reader.Err())
		case in.wantsMarker && !in.sawMarker:
			return fault.Invalid("the upload ended without the metadata message %q that end_marker promised; nothing was written", endMarker)
		}
		return nil
	}}, nil
}

// recyclable lets the consumer of the latest batch give its body back. Dictionaries have bodies of their own, which stay.
func (in *uploadReader) recyclable(record arrow.RecordBatch) arrow.RecordBatch {
	if in.stream == nil {
		return record
	}
	body := in.body
	return vec.Recyclable{RecordBatch: record, Memory: body, Recycle: func() {
		if len(body) <= in.maxPooled {
			wire.Buffers.Put(&body)
		}
	}}
}

func (in *uploadReader) explain(err error) error {
	if in.failure != nil {
		return in.failure
	}
	return fault.Invalid("the upload is not a valid Arrow stream: %v", err)
}

func (in *uploadReader) receive() (data *flight.FlightData, err error) {
	in.batch.Release()
	in.body = nil
	switch {
	case len(in.pending) > 0:
		data, in.pending[0] = in.pending[0], nil // The garbage collector may then free it.
		in.pending = in.pending[1:]
	case in.stream == nil:
		err = io.EOF
	default:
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

// drain reads what is left of the upload, since a client treats a reply that comes before it has finished as a failure.
func (in *uploadReader) drain() error {
	for !in.ended {
		if _, err := in.receive(); err != nil && !in.ended {
			return err
		}
	}
	return nil
}

// Message implements ipc.MessageReader.
func (in *uploadReader) Message() (*ipc.Message, error) {
	for {
		data, err := in.receive()
		switch {
		case err != nil:
			return nil, err
		case len(data.DataHeader) == 0:
			in.sawMarker = in.sawMarker || string(data.AppMetadata) == endMarker
		default:
			if in.failure = in.check(data); in.failure != nil {
				return nil, in.failure
			}
			in.body = data.DataBody
			return wire.Message(data.DataHeader, data.DataBody), nil
		}
	}
}

func (in *uploadReader) check(data *flight.FlightData) error {
	if in.wantsMarker && in.sawMarker {
		return fault.Invalid("the upload goes on after its end marker; nothing was written")
	}
	message, err := in.headers.Check(data.DataHeader, len(data.DataBody))
	in.current, in.allowance = in.batch, min(in.limit, 1<<20+maxExpansion*len(data.DataBody))
	if err != nil || message.Dictionary == nil {
		return err
	}
	if in.current = in.dictionaries[*message.Dictionary]; in.current == nil {
		in.current = in.pool.Reserve(in.ctx, budget.Batches)
		in.dictionaries[*message.Dictionary] = in.current
	}
	if !message.Delta {
		in.current.Release()
	}
	return in.current.Grow(in.ctx, int64(len(data.DataHeader)+len(data.DataBody)))
}

func (*uploadReader) Retain()  {}
func (*uploadReader) Release() {}

// Allocate implements memory.Allocator, which can refuse only by a panic. The reader recovers it.
func (in *uploadReader) Allocate(size int) []byte {
	if size < 0 || size > in.allowance {
		in.failure = fault.Exhausted("a compressed message claims a buffer of %d bytes, more than it can hold "+
			"or than the %d that a message may have; send smaller batches", size, in.limit)
	} else {
		in.failure = in.current.Grow(in.ctx, int64(size))
	}
	if in.failure != nil {
		panic(in.failure)
	}
	in.allowance -= size
	return memory.DefaultAllocator.Allocate(size)
}

func (in *uploadReader) Reallocate(size int, old []byte) []byte {
	grown := in.Allocate(size)
	copy(grown, old)
	return grown
}

func (*uploadReader) Free([]byte) {}
