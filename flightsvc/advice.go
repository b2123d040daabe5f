package flightsvc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"flightd/internal/sql"
)

const duckDBQuery = `duckdb.sql("SELECT *, rank() OVER (ORDER BY amount) FROM sales")`

// handovers shows each client, by a part of its user agent, how to give a table to DuckDB. The first match counts.
var handovers = []struct{ agent, lines string }{
	{"flightd-python", `sales = db.table("sales").scan().to_dataset()` + "\n  " + duckDBQuery},
	{"ADBC Flight SQL Driver", `sales = cursor.execute("SELECT * FROM sales WHERE ...").fetch_record_batch()` + "\n  " + duckDBQuery},
	{"grpc-java", `flightd get sales --where "..." --output sales.parquet` + "\n  " + duckDBCommand},
	{"grpc-go", `flightd get sales --where "..." --output sales.parquet` + "\n  " + duckDBCommand},
	{"", `sales = client.do_get(flight.Ticket('{"table": "sales", "where": "..."}')).to_reader()` + "\n  " + duckDBQuery},
}

const duckDBCommand = `duckdb -c "SELECT *, rank() OVER (ORDER BY amount) FROM 'sales.parquet'"`

// advise adds the lines for the caller's client to the refusal of a join or the like.
func advise(ctx context.Context, err error) error {
	if !errors.As(err, new(sql.EngineError)) {
		return err
	}
	lines := handovers[len(handovers)-1].lines
	for _, h := range slices.Backward(handovers) {
		if calledBy(ctx, h.agent) {
			lines = h.lines
		}
	}
	return fmt.Errorf("%w. Hand it the rows:\n  %s", err, lines)
}

// advising is the service with advise around each call that can take a statement.
type advising struct{ *service }

func (a advising) DoGet(t *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	return advise(stream.Context(), a.service.DoGet(t, stream))
}

func (a advising) DoPut(stream flight.FlightService_DoPutServer) error {
	return advise(stream.Context(), a.service.DoPut(stream))
}

func (a advising) DoAction(action *flight.Action, stream flight.FlightService_DoActionServer) error {
	return advise(stream.Context(), a.service.DoAction(action, stream))
}

func (a advising) GetFlightInfo(ctx context.Context, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	info, err := a.service.GetFlightInfo(ctx, d)
	return info, advise(ctx, err)
}

func (a advising) GetSchema(ctx context.Context, d *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	schema, err := a.service.GetSchema(ctx, d)
	return schema, advise(ctx, err)
}
