package flightsvc

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/fault"
	"flightd/internal/protocol"
	"flightd/internal/sql"
	"flightd/internal/vec"
	"flightd/internal/wire"
)

// maxTicketsBytes bounds the tickets of one FlightInfo.
const maxTicketsBytes = 32 << 20

// decodeCommand decodes the JSON command in a descriptor. A path is short for {"table": path}, with
// dots between its parts.
func decodeCommand[T any](descriptor *flight.FlightDescriptor) (none T, _ error) {
	switch descriptor.GetType() {
	case flight.DescriptorPATH:
		text, _ := json.Marshal(map[string]string{"table": strings.Join(descriptor.Path, ".")}) // Strings always encode.
		return protocol.Decode[T]("the command", text)
	case flight.DescriptorCMD:
		return protocol.Decode[T]("the command", descriptor.Cmd)
	}
	return none, fault.Invalid("the descriptor must be the path [table] or a JSON command")
}

// versionMetadata returns nil for rows that come from no version of a table.
func versionMetadata(version int64) []byte {
	if version == 0 {
		return nil
	}
	return fmt.Appendf(nil, `{"version":%d}`, version)
}

func (s *service) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	if message := flightSQL(ticket.Ticket); message != nil {
		return s.getFlightSQL(message, stream)
	}
	if holdsSQL(ticket.Ticket) {
		return s.getSQL(ticket.Ticket, stream)
	}
	request, err := protocol.Decode[protocol.Ticket]("the ticket", ticket.Ticket)
	if err != nil {
		return err
	} else if request.IsFeed() {
		return s.getChanges(request, stream)
	}
	scan, err := s.front.Scan(stream.Context(), request)
	if err != nil {
		return err
	}
	defer scan.Close()
	writer := wire.NewWriter(stream, scan.Schema(), nil, versionMetadata(scan.Version()))
	if err := scan.Send(stream.Context(), writer); err != nil {
		return err
	}
	return writer.Close()
}

// holdsSQL reports whether a ticket is a JSON object with the key "sql".
func holdsSQL(text []byte) bool {
	var object struct{ SQL json.RawMessage }
	return bytes.Contains(text, []byte(`"sql"`)) && json.Unmarshal(text, &object) == nil && object.SQL != nil
}

func (s *service) getSQL(text []byte, stream flight.FlightService_DoGetServer) error {
	ticket, err := protocol.Decode[sql.Ticket]("the ticket", text)
	if err != nil {
		return err
	}
	ctx := stream.Context()
	result, err := sql.RunTicket(ctx, s.db, ticket)
	if err != nil {
		return err
	}
	defer result.Close()
	rows, err := rowsFor(ctx, result.Stream)
	if err != nil {
		return err
	}
	return sendRows(stream, rows, versionMetadata(result.Version))
}

func sendRows(stream flight.FlightService_DoGetServer, rows vec.Stream, metadata []byte) error {
	writer := wire.NewWriter(stream, rows.Schema, nil, metadata)
	if err := rows.Each(writer.Write); err != nil {
		return err
	}
	return writer.Close()
}

func serialize(schema *arrow.Schema) []byte {
	return flight.SerializeSchema(schema, memory.DefaultAllocator)
}

func endpoint(request protocol.Ticket) *flight.FlightEndpoint {
	ticket, _ := json.Marshal(request) // It came from JSON.
	return &flight.FlightEndpoint{Ticket: &flight.Ticket{Ticket: ticket}}
}

func (s *service) GetFlightInfo(ctx context.Context, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	if message := flightSQL(descriptor.GetCmd()); message != nil {
		return s.flightSQLInfo(ctx, descriptor, message)
	}
	request, err := decodeCommand[protocol.Ticket](descriptor)
	if err != nil {
		return nil, err
	} else if request.IsFeed() {
		return s.changesInfo(ctx, descriptor, request)
	}
	scan, err := s.front.Scan(ctx, request)
	if err != nil {
		return nil, err
	}
	defer scan.Close()
	info := &flight.FlightInfo{
		Schema: serialize(scan.Schema()), FlightDescriptor: descriptor,
		TotalRecords: scan.Rows(), TotalBytes: -1, AppMetadata: versionMetadata(scan.Version()),
	}
	return withEndpoints(info, request.Split(scan))
}

func withEndpoints(info *flight.FlightInfo, tickets []protocol.Ticket) (*flight.FlightInfo, error) {
	if len(tickets)*len(info.FlightDescriptor.Cmd) > maxTicketsBytes {
		return nil, fault.Exhausted("%d endpoints, each with the whole filter, would pass %d bytes; ask for fewer", len(tickets), maxTicketsBytes)
	}
	for _, ticket := range tickets {
		info.Endpoint = append(info.Endpoint, endpoint(ticket))
	}
	return info, nil
}

func (s *service) GetSchema(ctx context.Context, descriptor *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	if message := flightSQL(descriptor.GetCmd()); message != nil {
		return s.flightSQLSchema(ctx, message)
	}
	request, err := decodeCommand[protocol.Ticket](descriptor)
	if err != nil {
		return nil, err
	}
	schema, err := s.front.Schema(ctx, request)
	if err != nil {
		return nil, err
	}
	return &flight.SchemaResult{Schema: serialize(schema)}, nil
}

func (s *service) ListFlights(_ *flight.Criteria, stream flight.FlightService_ListFlightsServer) error {
	for _, t := range s.db.Inspect.List(stream.Context()) {
		if err := stream.Send(&flight.FlightInfo{
			Schema:           serialize(t.Schema),
			FlightDescriptor: &flight.FlightDescriptor{Type: flight.DescriptorPATH, Path: []string{t.Name}},
			Endpoint:         []*flight.FlightEndpoint{endpoint(protocol.Ticket{At: protocol.At{Table: t.Name}})},
			TotalRecords:     t.Rows,
			TotalBytes:       t.Bytes,
		}); err != nil {
			return err
		}
	}
	return nil
}
