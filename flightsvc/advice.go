package flightsvc

import (
	"context"
	"errors"
	"fmt"
	"slices"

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
