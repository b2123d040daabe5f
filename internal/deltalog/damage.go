package deltalog

import (
	"context"
	"errors"
	"io/fs"
	"slices"
)

// Damaged reports whether another program has deleted the log. The next Publish writes it anew.
func (l *Log) Damaged(ctx context.Context) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lacksFiles(ctx)
}

// lacksFiles probes the first and the last commit that a reader needs, as a listing can be long.
// The last alone would miss a folder that was deleted just before that commit was written.
func (l *Log) lacksFiles(ctx context.Context) bool {
	return l.latest.metadata != nil && slices.ContainsFunc([]int64{l.checkpointed, l.latest.version}, func(version int64) bool {
		return errors.Is(l.store.ReadAt(ctx, l.versionPath(version, commitSuffix), make([]byte, 1), 0), fs.ErrNotExist)
	})
}
