package flightsvc

import (
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"flightd/internal/fault"
	"flightd/internal/transport"
)

func (s *service) DoAction(request *flight.Action, stream flight.FlightService_DoActionServer) error {
	if handled, err := s.doFlightSQLAction(request, stream); handled {
		return err
	}
	names := make([]string, len(s.actions))
	for i, a := range s.actions {
		names[i] = a.Name
	}
	i, err := fault.Lookup("action", request.Type, names)
	if err != nil {
		return err
	}
	transport.NameCall(stream.Context(), s.actions[i].Name)
	send := func(result any) error {
		body, err := json.Marshal(result)
		if err != nil {
			return err
		}
		return stream.Send(&flight.Result{Body: body})
	}
	outcome, err := s.actions[i].Run(stream.Context(), request.Body, send)
	if err != nil {
		return err
	}
	return send(outcome)
}

func (s *service) ListActions(_ *flight.Empty, stream flight.FlightService_ListActionsServer) error {
	for _, a := range s.actions {
		if err := stream.Send(&flight.ActionType{Type: a.Name, Description: a.Description}); err != nil {
			return err
		}
	}
	for _, a := range flightSQLActions {
		if err := stream.Send(&flight.ActionType{Type: a.name, Description: a.description}); err != nil {
			return err
		}
	}
	return nil
}
