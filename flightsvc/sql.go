package flightsvc

import (
	"bytes"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"flightd/internal/protocol"
	"flightd/internal/sql"
)

// holdsSQL reports whether a ticket or a command is a JSON object with the key "sql".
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
	result, err := sql.Redeem(ctx, s.db, ticket)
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
