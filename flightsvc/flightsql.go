package flightsvc

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"flightd/internal/vec"
)

// flightSQL returns the Flight SQL message that some bytes hold, or nil. The library's own server
// is not used, because it copies each batch and does not check uploads.
func flightSQL(text []byte) proto.Message {
	const typeURLTag = 0x0a
	var packed anypb.Any
	if len(text) == 0 || text[0] != typeURLTag || proto.Unmarshal(text, &packed) != nil ||
		!strings.HasPrefix(string(packed.MessageName()), "arrow.flight.protocol.sql.") {
		return nil
	}
	message, err := packed.UnmarshalNew()
	if err != nil {
		return nil
	}
	return message
}

func unsupported(what any) error {
	if message, ok := what.(proto.Message); ok {
		what = proto.MessageName(message).Name()
	}
	return status.Errorf(codes.Unimplemented, "flightd does not support Flight SQL's %s in this call", what)
}

// resolveCommand returns the statement in a command or, for a command about the catalog, the answer.
func (s *service) resolveCommand(ctx context.Context, command proto.Message) (h *handle, catalog vec.Stream, err error) {
	switch command := command.(type) {
	case *pb.CommandStatementQuery:
		h = &handle{Statement: command.Query, Transaction: string(command.TransactionId)}
	case *pb.CommandPreparedStatementQuery:
		h, err = decodeHandle(command.PreparedStatementHandle)
	default:
		catalog, err = s.catalog(ctx, command)
	}
	return h, catalog, err
}

// flightSQLInfo answers GetFlightInfo. A statement that changes something runs here, and its
// ticket holds the outcome, since a client may fetch a ticket twice or never.
func (s *service) flightSQLInfo(ctx context.Context, descriptor *flight.FlightDescriptor, command proto.Message) (*flight.FlightInfo, error) {
	h, catalog, err := s.resolveCommand(ctx, command)
	if err != nil {
		return nil, err
	}
	if h == nil {
		info := oneEndpoint(descriptor, catalog.Schema, descriptor.Cmd, -1)
		info.Endpoint = append(info.Endpoint, moreOffers(command)...)
		return info, s.offerSession(ctx, session{inCookie: true}, command)
	}
	result, err := s.query(ctx, h)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	ticket, err := json.Marshal(result.Ticket)
	return oneEndpoint(descriptor, schemaFor(ctx, result.Schema), ticket, result.Rows), err
}

func oneEndpoint(descriptor *flight.FlightDescriptor, schema *arrow.Schema, ticket []byte, rows int64) *flight.FlightInfo {
	return &flight.FlightInfo{
		FlightDescriptor: descriptor, Schema: serialize(schema), TotalRecords: rows, TotalBytes: -1,
		Endpoint: []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: ticket}}},
	}
}

// flightSQLSchema answers GetSchema, and runs nothing.
func (s *service) flightSQLSchema(ctx context.Context, command proto.Message) (*flight.SchemaResult, error) {
	h, catalog, err := s.resolveCommand(ctx, command)
	if err != nil {
		return nil, err
	}
	if h == nil {
		return &flight.SchemaResult{Schema: serialize(catalog.Schema)}, nil
	}
	signature, err := s.signature(ctx, h)
	if err != nil {
		return nil, err
	}
	return &flight.SchemaResult{Schema: serialize(schemaFor(ctx, signature.Result))}, nil
}

// getFlightSQL answers DoGet for the catalog. A statement's ticket is the JSON one.
func (s *service) getFlightSQL(command proto.Message, stream flight.FlightService_DoGetServer) error {
	rows, err := s.catalog(stream.Context(), command)
	if err == nil {
		err = s.offerSession(stream.Context(), session{}, command) // ADBC reads SqlInfo as it connects.
	}
	if err != nil {
		return err
	}
	return sendRows(stream, rows, nil)
}
