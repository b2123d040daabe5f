package txn

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRecentWritesForgetTheOldest(t *testing.T) {
	const commits, bytes, limit = 1000, 10, 100
	var r recentWrites
	one, all := commitWrites{[]WriteSet{{Bytes: bytes}}, bytes}, []WriteSet{{}}
	for version := range int64(commits) {
		r.put(commitKey{1, version}, one, limit)
		require.LessOrEqual(t, len(r.newer)+len(r.older), 2*limit/bytes)
		require.Equal(t, one.sets, r.get(commitKey{1, max(0, version-limit/bytes)}))
	}
	require.Equal(t, all, r.get(commitKey{1, 0}))

	// The commit failed, and one with unknown write sets took its version.
	r.put(commitKey{1, commits - 1}, commitWrites{}, limit)
	require.Equal(t, all, r.get(commitKey{1, commits - 1}))
}
