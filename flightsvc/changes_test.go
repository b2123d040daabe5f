package flightsvc_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/connectivity"

	"flightd/internal/client"
	. "flightd/internal/servertest"
)

// follow returns a stream that has caught up with a new table.
func follow(t *testing.T, s *Server, table string) *flight.Reader {
	s.Must(table, Create())
	changes, err := s.Client.Get(t.Context(), client.Object{"table": table, "changes_after": 1, "follow": true})
	require.NoError(t, err)
	require.True(t, changes.Next())
	return changes
}

func TestAnIdleFollowerIsNeitherStalledNorAScan(t *testing.T) {
	t.Parallel()
	s := impatient(t, ShortTimeout)
	changes, conn := follow(t, s, "followed"), rawConnection(t, s.Address)
	unreadScan(t, pb.NewFlightServiceClient(conn))
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	require.True(t, conn.WaitForStateChange(ctx, connectivity.Ready), "a scan that began later has stalled")
	require.Eventually(t, func() bool { return !s.DB.Query.Busy() }, Patience, time.Millisecond)

	s.Must("followed", Append(R(1, 0, 0)))
	require.True(t, changes.Next())
	require.JSONEq(t, `{"through": 2}`, string(changes.LatestAppMetadata()))
}

func TestAFollowerMissesNothingThatVacuumRacesFor(t *testing.T) {
	t.Parallel()
	const writers, rowsEach = 3, 8
	s := Start(t, Disk)
	changes := follow(t, s, "t")
	var running sync.WaitGroup
	defer running.Wait()
	for writer := range int64(writers) {
		running.Go(func() {
			for i := range int64(rowsEach) {
				id := writer*rowsEach + i
				assert.NoError(t, s.Try("t", Append(R(id, 0, 0))))
				assert.NoError(t, s.Try("t", Delete(IDs(id, id))))
			}
			assert.NoError(t, s.Try("t", Action("vacuum", "retain_seconds", 0)))
		})
	}
	var rows int64
	for rows < 2*writers*rowsEach && changes.Next() {
		rows += changes.RecordBatch().NumRows()
	}
	require.NoError(t, changes.Err())
	require.JSONEq(t, `{"through": 49}`, string(changes.LatestAppMetadata()))
}
