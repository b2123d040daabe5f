package txn

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACommitLockCanBeGivenUpAndLeavesNothing(t *testing.T) {
	locks := commitLocks{byName: map[string]*commitLock{}}
	unlock, err := locks.lock(t.Context(), []string{"b"}, exclusive, func() { t.Error("a free lock needs no wait") })
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	_, err = locks.lock(ctx, []string{"a", "b"}, shared, cancel)
	require.ErrorIs(t, err, context.Canceled)
	require.Len(t, locks.byName, 1)
	unlock()
	require.Empty(t, locks.byName)
}
