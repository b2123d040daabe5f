package flightsvc

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flightd/internal/feed"
	"flightd/internal/protocol"
	"flightd/internal/transport"
	"flightd/internal/wire"
)

// getChanges sends a change feed. Each through goes with a batch, even an empty one, because some of Arrow's
// readers take a message of metadata alone for the end of the stream.
func (s *service) getChanges(ticket protocol.Ticket, stream flight.FlightService_DoGetServer) error {
	ctx := stream.Context()
	if ticket.Follow {
		transport.NameCall(ctx, "follow") // Its time says nothing of how fast DoGet is.
		var stop func()
		ctx, stop = s.db.Role.WhileReadable(ctx)
		defer stop()
	}
	changes, err := s.front.Feed(ctx, ticket)
	if err != nil {
		return err
	}
	defer changes.Close()
	writer := wire.NewWriter(stream, changes.Schema(), nil, nil)
	err = changes.Run(ctx, s.stopping, func(batch arrow.RecordBatch, through int64) error {
		if through == 0 {
			return writer.Write(batch)
		}
		return writer.WriteWith(batch, fmt.Appendf(nil, `{"through":%d}`, through))
	})
	if errors.Is(err, feed.ErrStopped) {
		return status.Error(codes.Unavailable, err.Error()) // As a status, it is not logged as a failure.
	} else if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return writer.Close()
}

func (s *service) changesInfo(ctx context.Context, descriptor *flight.FlightDescriptor, ticket protocol.Ticket) (*flight.FlightInfo, error) {
	changes, err := s.front.Feed(ctx, ticket)
	if err != nil {
		return nil, err
	}
	defer changes.Close()
	info := &flight.FlightInfo{
		Schema: serialize(changes.Schema()), FlightDescriptor: descriptor, Ordered: true,
		TotalRecords: changes.Rows(), TotalBytes: -1, AppMetadata: versionMetadata(changes.Last().Version),
	}
	return withEndpoints(info, ticket.SplitFeed(changes))
}
