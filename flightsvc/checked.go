package flightsvc

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/metadata"

	"flightd/internal/fault"
	"flightd/internal/protocol"
	"flightd/internal/role"
)

// requireHeader, with the value "primary", keeps a read from a server that is no longer the primary.
const requireHeader = "flightd-require"

// checked is the service with two steps around each call that touches a table: it refuses the call unless the
// server's role allows it, and it adds advice to an error.
type checked struct{ *service }

func (c checked) run(ctx context.Context, call func() error) error {
	err := c.admit(ctx)
	if err == nil {
		err = call()
	}
	return advise(ctx, c.db.Role.Explain(err))
}

func (c checked) admit(ctx context.Context) error {
	err := c.db.Role.Readable(ctx)
	for _, required := range metadata.ValueFromIncomingContext(ctx, requireHeader) {
		if required != string(role.Primary) {
			return fault.Invalid("the header %s can only be %q", requireHeader, role.Primary)
		} else if err := c.db.Role.Writable(); err != nil {
			return err
		}
	}
	return err
}

func (c checked) DoGet(t *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	return c.run(stream.Context(), func() error { return c.service.DoGet(t, stream) })
}

func (c checked) DoPut(stream flight.FlightService_DoPutServer) error {
	return c.run(stream.Context(), func() error { return c.service.DoPut(stream) })
}

func (c checked) DoAction(action *flight.Action, stream flight.FlightService_DoActionServer) error {
	if action.Type == protocol.RoleAction {
		return c.service.DoAction(action, stream)
	}
	return c.run(stream.Context(), func() error { return c.service.DoAction(action, stream) })
}

func (c checked) ListFlights(criteria *flight.Criteria, stream flight.FlightService_ListFlightsServer) error {
	return c.run(stream.Context(), func() error { return c.service.ListFlights(criteria, stream) })
}

func (c checked) GetFlightInfo(ctx context.Context, d *flight.FlightDescriptor) (info *flight.FlightInfo, err error) {
	err = c.run(ctx, func() error {
		info, err = c.service.GetFlightInfo(ctx, d)
		return err
	})
	return info, err
}

func (c checked) GetSchema(ctx context.Context, d *flight.FlightDescriptor) (schema *flight.SchemaResult, err error) {
	err = c.run(ctx, func() error {
		schema, err = c.service.GetSchema(ctx, d)
		return err
	})
	return schema, err
}
