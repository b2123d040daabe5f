package budget

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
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
	require.True(t, b.Scans.TryReserve(1))

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = b.Rewrites.Reserve(cancelled, 1)
	require.ErrorIs(t, err, context.Canceled)

	b.Rewrites.Release(granted)
	b.Scans.Release(1)
	require.Equal(t, all, free)
}
