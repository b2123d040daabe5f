package flightsvc

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow/flight"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"

	"flightd/internal/fault"
	"flightd/internal/protocol"
)

func (s *service) DoPut(stream flight.FlightService_DoPutServer) error {
	first, err := stream.Recv()
	if errors.Is(err, io.EOF) {
		return fault.Invalid("the client sent nothing, not even a descriptor. ADBC's driver does that for data with no batches; " +
			"ingest one empty batch instead: pyarrow.RecordBatch.from_pylist([], schema=data.schema)")
	} else if err != nil {
		return err
	}
	reply, err := s.put(stream.Context(), first.FlightDescriptor, s.readUpload(stream.Context(), stream, first))
	if err != nil {
		return err
	}
	metadata, err := marshal(reply)
	if err != nil {
		return err
	}
	return stream.Send(&flight.PutResult{AppMetadata: metadata})
}

func (s *service) put(ctx context.Context, descriptor *flight.FlightDescriptor, in *uploadReader) (reply any, err error) {
	switch command := flightSQL(descriptor.GetCmd()).(type) {
	case nil:
		return s.putRows(ctx, descriptor, in)
	case *pb.CommandStatementIngest:
		return s.ingest(ctx, command, in)
	case *pb.CommandStatementUpdate:
		// The stream is left unread: the Java and C++ clients wait for the reply before they end it.
		return s.update(ctx, &handle{Statement: command.Query, Transaction: string(command.TransactionId)}, nil)
	case *pb.CommandPreparedStatementUpdate:
		h, err := decodeHandle(command.PreparedStatementHandle)
		if err != nil {
			return nil, err
		}
		return s.update(ctx, h, in)
	case *pb.CommandPreparedStatementQuery:
		return bind(command.PreparedStatementHandle, in)
	default:
		return nil, unsupported(command)
	}
}

// putRows runs an upload whose descriptor is a path or a JSON command.
func (s *service) putRows(ctx context.Context, descriptor *flight.FlightDescriptor, in *uploadReader) (any, error) {
	request, err := decodeCommand[protocol.PutCommand](descriptor)
	if err != nil {
		return nil, err
	}
	in.wantsMarker = request.EndMarker
	rows, err := in.rows()
	if err != nil {
		return nil, err
	}
	outcome, err := s.front.Put(ctx, request, rows)
	if err != nil {
		return nil, err
	}
	return outcome, in.drain() // Put does not read the rows of a repeated request.
}
