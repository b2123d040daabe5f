package flightsvc

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"flightd/internal/fault"
	"flightd/internal/protocol"
	"flightd/internal/transport"
)

// flightSQLActions lists Flight SQL's actions, whose bodies and results are protobuf.
func (s *service) flightSQLActions() []protocol.Action {
	closeStatement := func(context.Context, *pb.ActionClosePreparedStatementRequest) (proto.Message, error) { return nil, nil }
	return []protocol.Action{
		anyAction("CreatePreparedStatement", "Flight SQL: check a statement, and return its handle and schemas.", s.prepare),
		anyAction("ClosePreparedStatement", "Flight SQL: nothing, as the server keeps nothing for a handle.", closeStatement),
		anyAction("BeginTransaction", "Flight SQL: start a transaction.", s.beginTransaction),
		anyAction("EndTransaction", "Flight SQL: commit or roll back.", s.endTransaction),
		{Name: "CloseSession", Description: "Flight SQL: roll back the session's transaction.", Run: s.closeSession},
	}
}

// unsupportedActions are those that drivers try, and do without if the answer is UNIMPLEMENTED.
var unsupportedActions = strings.Fields("BeginSavepoint EndSavepoint CreatePreparedSubstraitPlan CancelQuery " +
	"CancelFlightInfo RenewFlightEndpoint SetSessionOptions GetSessionOptions")

// anyAction makes an action whose body, and result if it has one, are each packed in a protobuf Any.
func anyAction[In proto.Message](name, description string, run func(context.Context, In) (proto.Message, error)) protocol.Action {
	return protocol.Action{Name: name, Description: description, Run: func(ctx context.Context, body []byte, _ func(any) error) (any, error) {
		request, ok := flightSQL(body).(In)
		if !ok {
			return nil, fault.Invalid("the body must be a %s, packed in a protobuf Any", proto.MessageName(request))
		}
		result, err := run(ctx, request)
		if err != nil || result == nil {
			return nil, err
		}
		return anypb.New(result)
	}}
}

func (s *service) DoAction(request *flight.Action, stream flight.FlightService_DoActionServer) error {
	if slices.Contains(unsupportedActions, request.Type) {
		return unsupported(request.Type)
	}
	names := make([]string, len(s.actions))
	for i, a := range s.actions {
		names[i] = a.Name
	}
	i, err := fault.Lookup("action", request.Type, names)
	if err != nil {
		return err
	}
	transport.NameCall(stream.Context(), names[i])
	send := func(result any) error {
		body, err := marshal(result)
		if err != nil {
			return err
		}
		return stream.Send(&flight.Result{Body: body})
	}
	outcome, err := s.actions[i].Run(stream.Context(), request.Body, send)
	if err != nil || outcome == nil {
		return err
	}
	return send(outcome)
}

// marshal encodes a reply: Flight SQL's as protobuf, and any other as JSON.
func marshal(reply any) ([]byte, error) {
	if message, ok := reply.(proto.Message); ok {
		return proto.Marshal(message)
	}
	return json.Marshal(reply)
}

func (s *service) ListActions(_ *flight.Empty, stream flight.FlightService_ListActionsServer) error {
	for _, a := range s.actions {
		if err := stream.Send(&flight.ActionType{Type: a.Name, Description: a.Description}); err != nil {
			return err
		}
	}
	return nil
}
