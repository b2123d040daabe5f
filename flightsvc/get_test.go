package flightsvc_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flightd/internal/db"
	. "flightd/internal/servertest"
)

// The results are sent as they are taken, joined or cut. Memory that was reused too early would show in another's rows.
func TestScansAtOnceGetTheirOwnRowsFromReusedMemory(t *testing.T) {
	t.Parallel()
	rng, rows := rand.New(rand.NewPCG(1, 1)), make([]Row, 100_000)
	for i := range rows {
		rows[i] = R(int64(i), rng.Int64N(1<<40), rng.Int64N(100))
	}
	s := Start(t, Disk, func(o *db.Options) { o.CacheBytes = 1 << 24 })
	s.Must("t", Create(), Append(rows...))
	var scans errgroup.Group
	for _, below := range []int64{1, 10, 30, 70, 100} {
		scans.Go(func() error {
			want, _ := Below(below).Split(rows)
			for range 3 {
				if got, err := s.Scan(t.Context(), "t", "where", Below(below).SQL); err != nil || !slices.Equal(want, got) {
					return fmt.Errorf("the rows below %d are wrong, or: %w", below, err)
				}
			}
			return nil
		})
	}
	require.NoError(t, scans.Wait())
}
