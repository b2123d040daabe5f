package budget

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
)

func TestLanesAreApartAndTheCacheYields(t *testing.T) {
	b := New(256 << 20)
	var free int64
	b.Watch(func(bytes int64) { free = bytes })
	all := free

	granted, err := b.Rewrites.Reserve(t.Context(), 1<<40)
	require.NoError(t, err)
	require.Equal(t, b.Rewrites.Size(), granted)
	require.Equal(t, all-granted, free)
	require.False(t, b.Rewrites.TryReserve(1))
	require.True(t, b.Uploads.TryReserve(1))

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = b.Rewrites.Reserve(cancelled, 1)
	require.ErrorIs(t, err, context.Canceled)

	b.Rewrites.Release(granted)
	b.Uploads.Release(1)
	require.Equal(t, all, free)
}

// growing starts to grow a grant, and returns once that is done or queued.
func growing(t *testing.T, g *Grant, bytes int64) <-chan error {
	done := make(chan error, 1)
	go func() { done <- g.Grow(t.Context(), bytes) }()
	synctest.Wait()
	return done
}

func TestOverloadQueuesAndThenRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(256 << 20)
		all := b.Messages.Room()
		first, large, next, late := b.Messages.NewGrant(), b.Messages.NewGrant(), b.Messages.NewGrant(), b.Messages.NewGrant()
		require.NoError(t, first.Grow(t.Context(), all-1))
		require.NoError(t, large.Grow(t.Context(), 2*all))
		queued, refused := growing(t, next, all+1), growing(t, late, all+1)
		require.True(t, b.Contended())
		require.NoError(t, first.Grow(t.Context(), 1), "what fits passes the queue")

		large.Release()
		require.NoError(t, <-queued)
		require.ErrorIs(t, <-refused, fault.ErrExhausted)
		require.False(t, b.Contended())
		first.Release()
		next.Release()
		require.Equal(t, all, b.Messages.Room())
		require.ErrorContains(t, late.Grow(t.Context(), 129<<20), "half of the server's --memory")
	})
}

func TestHoldersWhoAllWantMoreTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := New(256 << 20).Filters
		half := pool.Room() / 2
		a, b := pool.NewGrant(), pool.NewGrant()
		require.NoError(t, errors.Join(a.Grow(t.Context(), half), b.Grow(t.Context(), half), a.Grow(t.Context(), half)))
		waiting := growing(t, b, half)
		require.Empty(t, waiting)
		require.NoError(t, a.Grow(t.Context(), half))
		a.Release()
		require.NoError(t, <-waiting)
	})
}

func TestARewriteTakesWhatThePoolsHaveNotBorrowed(t *testing.T) {
	b := New(256 << 20)
	require.NoError(t, b.Scans.NewGrant().Grow(t.Context(), b.Scans.Room()))
	granted, err := b.Rewrites.Reserve(t.Context(), 1<<40)
	require.NoError(t, err)
	require.Equal(t, b.Rewrites.Size()/2, granted)
	require.Equal(t, b.Messages.Size(), b.Messages.Room())
}

func TestLoansShareTheGrantThatWasLent(t *testing.T) {
	b := New(256 << 20)
	grant := b.Messages.NewGrant()
	ctx := grant.Lend(t.Context())
	wire, decoded := b.Messages.Borrow(ctx), b.Messages.Borrow(ctx)
	require.NoError(t, errors.Join(wire.Take(60<<20), decoded.Take(60<<20), b.Filters.Borrow(ctx).Take(1)))
	wire.Repay()
	require.EqualValues(t, 60<<20, grant.Held())
}

func TestALentLaneIsRecalledOnlyWhenItIsNeeded(t *testing.T) {
	lane := New(256 << 20).Rewrites
	reserved := make(chan int64)
	ran, err := lane.Lend(t.Context(), 1, func(ctx context.Context, _ int64) error {
		fits, err := lane.Reserve(t.Context(), lane.Size()-1)
		require.NoError(t, errors.Join(err, ctx.Err()))
		lane.Release(fits)
		go func() {
			granted, _ := lane.Reserve(t.Context(), 1<<40)
			reserved <- granted
		}()
		<-ctx.Done()
		return ctx.Err()
	})
	require.False(t, ran)
	require.NoError(t, err)
	require.Equal(t, lane.Size(), <-reserved)

	fail := func(context.Context, int64) error { return fault.ErrCorrupt }
	ran, _ = lane.Lend(t.Context(), 1, fail)
	require.False(t, ran, "the lane is in use")
	lane.Release(lane.Size())
	ran, err = lane.Lend(t.Context(), 1<<40, fail)
	require.True(t, ran)
	require.ErrorIs(t, err, fault.ErrCorrupt)
	require.Zero(t, lane.Used())
}
