package flightsvc

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow/flight"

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
	if message := flightSQL(first.FlightDescriptor.GetCmd()); message != nil {
		return s.putFlightSQL(message, first, stream)
	}
	text, err := command(first.FlightDescriptor)
	if err != nil {
		return err
	}
	request, err := protocol.Decode[protocol.PutCommand]("the command", text)
	if err != nil {
		return err
	}
	in := s.incoming(stream.Context(), stream, first)
	in.wantsMarker = request.EndMarker
	source, err := in.source()
	if err != nil {
		return err
	}
	outcome, err := s.front.Put(stream.Context(), request, source)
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
