package budget

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flightd/internal/fault"
)

func TestPoolsAreApartAndTheCacheYields(t *testing.T) {
	b, ctx := New(256<<20), t.Context()
	var free int64
	b.Watch(func(bytes int64) { free = bytes })
	all := free

	rewrite, upload := b.Spillable.Reserve(ctx, Spillable), b.Calls.Reserve(ctx, Uploads)
	require.NoError(t, rewrite.GrowUpTo(ctx, 1, 1<<40))
	require.Equal(t, b.Spillable.Size(), rewrite.Held())
	require.Equal(t, all-rewrite.Held(), free)
	require.False(t, rewrite.TryGrow(1))
	require.True(t, upload.TryGrow(1))

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	require.ErrorIs(t, b.Spillable.Reserve(ctx, Spillable).GrowUpTo(cancelled, 1, 1), context.Canceled)

	rewrite.Release()
	upload.Release()
	require.Equal(t, all, free)
}

// started returns once work is done or queued.
func started(work func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	synctest.Wait()
	return done
}

func growing(t *testing.T, r *Reservation, bytes int64) <-chan error {
	return started(func() error { return r.Grow(t.Context(), bytes) })
}

func TestOverloadQueuesAndThenRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, ctx := New(256<<20).Calls, t.Context()
		all := pool.Free()
		first, large, next, late := pool.Reserve(ctx, Batches), pool.Reserve(ctx, Batches), pool.Reserve(ctx, Batches), pool.Reserve(ctx, Batches)
		require.NoError(t, first.Grow(ctx, all-10))
		require.NoError(t, large.Grow(ctx, 2*all))
		queued, refused := growing(t, next, all+1), growing(t, late, all+1)
		require.True(t, pool.Contended())
		require.False(t, pool.Reserve(ctx, Batches).TryGrow(1), "what can be done without does not pass the queue")
		require.NoError(t, first.Grow(ctx, 1), "what fits passes the queue")

		large.Release()
		require.NoError(t, <-queued)
		require.ErrorIs(t, <-refused, fault.ErrExhausted)
		require.False(t, pool.Contended())
		first.Release()
		next.Release()
		require.Equal(t, all, pool.Free())
		require.ErrorContains(t, late.Grow(ctx, 129<<20), "half of the server's --memory")
	})
}

func TestHoldersWhoAllWantMoreTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, ctx := New(256<<20).Calls, t.Context()
		half := pool.Free() / 2
		a, b := pool.Reserve(ctx, Keys), pool.Reserve(ctx, Keys)
		require.NoError(t, errors.Join(a.Grow(ctx, half), b.Grow(ctx, half), a.Grow(ctx, half)))
		waiting := growing(t, b, half)
		require.Empty(t, waiting)
		require.NoError(t, a.Grow(ctx, half))
		require.NoError(t, pool.Reserve(ctx, Uploads).Grow(ctx, half), "a call of another purpose may exceed the pool too")
		a.Release()
		require.NoError(t, <-waiting)
	})
}

func TestARewriteTakesWhatIsFreeAndWaitsWithoutLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx := New(256<<20), t.Context()
		pool, third := b.Spillable, b.Spillable.Size()/3
		first, second, last := pool.Reserve(ctx, Spillable), pool.Reserve(ctx, Spillable), pool.Reserve(ctx, Spillable)
		require.NoError(t, b.Calls.Reserve(ctx, Scans).Grow(ctx, 128<<20))
		require.NoError(t, errors.Join(first.GrowUpTo(ctx, third, third), second.GrowUpTo(ctx, third, 1<<40)))
		require.Equal(t, pool.Size()-third, second.Held())
		waiting := started(func() error { return last.GrowUpTo(ctx, third, 1<<40) })
		time.Sleep(2 * b.AdmissionTimeout)
		require.Empty(t, waiting)
		first.Release()
		require.NoError(t, <-waiting)
		require.Equal(t, third, last.Held())
	})
}

func TestTheReservationsOfACallCountTogether(t *testing.T) {
	pool := New(256 << 20).Calls
	ctx, end := pool.ForCall(t.Context())
	wire, decoded := pool.Reserve(ctx, Batches), pool.Reserve(ctx, Batches)
	require.NoError(t, errors.Join(wire.Grow(ctx, 60<<20), decoded.Grow(ctx, 60<<20)))
	require.ErrorIs(t, decoded.Grow(ctx, 9<<20), fault.ErrExhausted)
	wire.Release()
	require.EqualValues(t, 60<<20, pool.HeldBy(ctx))
	end()
	require.Zero(t, pool.Used())
	decoded.Release()
	require.Zero(t, pool.Used())
}

func TestCallsThatKeepTheOrderNeverDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(256 << 20)
		b.AdmissionTimeout = 1000 * time.Hour
		var calls errgroup.Group
		for seed := range uint64(200) {
			calls.Go(func() error {
				random := rand.New(rand.NewPCG(seed, 0))
				ctx, end := b.Calls.ForCall(t.Context())
				defer end()
				for purpose := range Spillable {
					for range random.IntN(3) {
						if err := b.Calls.Reserve(ctx, purpose).Grow(ctx, 1<<random.IntN(27)); err != nil {
							return err
						}
						time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
					}
				}
				return nil
			})
		}
		require.NoError(t, calls.Wait())
		require.Zero(t, b.Calls.Used())
	})
}
