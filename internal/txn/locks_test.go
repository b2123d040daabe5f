package txn

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACommitLockCanBeGivenUpAndLeavesNothing(t *testing.T) {
	locks := commitLocks{byName: map[string]*commitLock{}}
	unlock, err := locks.lock(t.Context(), []string{"b"}, exclusive)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	_, err = locks.lock(ctx, []string{"a", "b"}, shared)
	require.ErrorIs(t, err, context.Canceled)
	require.Len(t, locks.byName, 1)
	unlock()
	require.Empty(t, locks.byName)
}
