package flightsvc

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"flightd/internal/sql"
	"flightd/internal/table"
)

// runSQL is the sql action.
func runSQL(ctx context.Context, r sql.Request, send func(any) error) (any, error) {
	r.Progress = func(p table.Progress) {
		_ = send(map[string]table.Progress{"progress": p}) // A client that left cancels ctx.
	}
	result, err := connectionOf(ctx).Run(ctx, r)
	if err != nil {
		return nil, err
	}
	result.Close()
	return result.Outcome, nil
}

// holdsSQL reports whether a ticket or a command is a JSON object with the key "sql".
func holdsSQL(text []byte) bool {
	var object struct{ SQL json.RawMessage }
	return bytes.Contains(text, []byte(`"sql"`)) && json.Unmarshal(text, &object) == nil && object.SQL != nil
}

func getSQL(text []byte, stream flight.FlightService_DoGetServer) error {
	ticket, err := decode[sql.Ticket]("the ticket", text)
	if err != nil {
		return err
	}
	ctx := stream.Context()
	result, err := connectionOf(ctx).Redeem(ctx, ticket)
	if err != nil {
		return err
	}
	defer result.Close()
	rows, err := rowsFor(ctx, result.Source)
	if err != nil {
		return err
	}
	return sendRows(stream, rows, versionMetadata(result.Version))
}
