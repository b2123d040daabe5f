package flightsvc

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/grpc/status"

	"flightd/internal/client"
	"flightd/internal/fault"
	"flightd/internal/protocol"
	"flightd/internal/transport"
)

const (
	// reportTimeout bounds a report to a primary that is frozen or cannot be reached.
	reportTimeout = 10 * time.Second
	// quietFailures is how many rounds may fail before a warning, as some do at each failover.
	quietFailures = 20
)

// reportFilters sends a follower's summaries of filters to its primary, until ctx ends.
func (s *service) reportFilters(ctx context.Context) {
	defer fault.Recover(new(error))
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.db.MaintenanceInterval):
		}
		primary := s.db.Role.Status().Primary
		if s.db.Role.Writable() == nil || primary == "" {
			continue
		}
		var err error
		for table, summary := range s.db.Txns.Workload.Drain() {
			if err == nil {
				err = s.report(ctx, protocol.FilterReport{Table: table, Summary: summary})
			}
			if err != nil {
				s.db.Txns.Workload.Merge(table, summary) // It goes with the next round.
			}
		}
		if failures++; err == nil {
			failures = 0
		} else if failures == quietFailures {
			slog.Warn("this server's filters do not reach the primary; check that one's --advertise", "url", primary, "code", status.Code(err))
		}
	}
}

func (s *service) report(ctx context.Context, report protocol.FilterReport) error {
	primary := s.db.Txns.Manifest.Position().Primary
	key := transport.FollowerKey(primary.Secret)
	connection, err := client.Target{URL: primary.Address, Token: key.Token(), TLS: key.ClientTLS()}.Dial()
	if err != nil {
		return err
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	return connection.Do(ctx, "report_filters", report, nil)
}
