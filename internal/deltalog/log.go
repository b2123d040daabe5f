// Package deltalog keeps a Delta Lake log beside a table's files, so that other engines can
// read them. Snapshots go in, and the log's files come out. docs/delta.md describes them.
package deltalog

import (
	"context"
	"errors"
	"io"
	"sync"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
)

// Source gives a log the versions of its table. The log calls it under its lock, so it never publishes an older
// head after a newer one.
type Source interface {
	// Head returns the latest version, or nil once the table is dropped.
	Head() *snapshot.Snapshot
	// Edits returns the edits of the commit that followed a version, given that version's definition.
	Edits(after int64, before *snapshot.Definition) ([]snapshot.Edit, error)
	// At returns a version, or the oldest if that one is forgotten. It returns nil for one that
	// the table has not reached.
	At(version int64) (*snapshot.Snapshot, error)
}

// Log is one table's Delta log. It is safe for concurrent use.
type Log struct {
	store  store.Store
	table  snapshot.TableID
	source Source
	// maxVersions bounds what a reader has to list. Past it, the oldest 1% of the versions are deleted.
	maxVersions int64

	// pruning is held while checkpoints are written and files are deleted, so that a large checkpoint need not
	// hold mu and block Publish. Lock it before mu.
	pruning sync.Mutex
	// pruned is a version below which all are deleted from the store.
	pruned int64

	mu sync.Mutex
	// loaded is false at first and after a failure, when the store may differ from the fields below.
	loaded     bool
	latest     state
	stopReason error
	// oldest is the first version that is kept. checkpointed is the last version that has a checkpoint, or else 0.
	oldest, checkpointed int64
	// actions counts the changed files in the commits since the last checkpoint.
	actions int
	// retired maps each vector file that latest does not use to the first version without it.
	retired map[string]int64
}

// state is the log at one Delta version. Later versions do not change a copy of it.
type state struct {
	// version is -1 before the first.
	version int64
	// table is what the version shows. It is nil in a log that is stopped or has no metadata.
	table    *snapshot.Snapshot
	features []string
	// lacksFeed is set if an older flightd wrote the protocol, with no change data feed.
	lacksFeed bool
	// metadata is nil if the store has no usable log, so that the next commit rebuilds it.
	metadata *metadata
	files    snapshot.Map[snapshot.FileID, *entry]
}

// entry is a data file as it was published.
type entry struct {
	id            snapshot.FileID
	vector        *vector
	bytes, millis int64
}

// New returns the log of a table. It reads the store at its first use.
func New(st store.Store, table snapshot.TableID, source Source) *Log {
	return &Log{store: st, table: table, source: source, maxVersions: 100_000, latest: state{version: -1}}
}

// Publish brings the log up to the table's head. If Delta Lake cannot show the head, it stops the log with a
// version that every reader refuses: see StopReason. A failed call can be repeated.
func (l *Log) Publish(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.publish(ctx, 0)
}

// Versions counts the versions that the log keeps.
func (l *Log) Versions() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latest.version - l.oldest + 1
}

// publish is Publish under the lock. If horizon is the head's version, no older version stays readable, so it also
// drops the table features that only those needed.
func (l *Log) publish(ctx context.Context, horizon int64) (err error) {
	defer func() { l.loaded = l.loaded && err == nil }()
	defer fault.Recover(&err)
	l.loaded = l.loaded && !l.lacksFiles(ctx)
	if !l.loaded && l.source.Head() != nil {
		if err := l.load(ctx); err != nil {
			return err
		}
	}
	head := l.source.Head()
	if head == nil {
		return nil
	}
	if l.latest.table != nil {
		if err := l.follow(ctx, head); err != nil {
			return err
		}
	}
	if l.latest.table == nil || horizon >= head.Version {
		return l.commit(ctx, head, run{}, nil)
	}
	return nil
}

// Remove deletes the log. If the table still exists, the next Publish starts it again.
func (l *Log) Remove(ctx context.Context) error {
	l.pruning.Lock()
	defer l.pruning.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.loaded = false
	err := l.deleteWhere(ctx, func(file logFile) bool {
		l.latest.version = max(l.latest.version, file.version) // A commit that failed may be stored.
		return true
	})
	if err == nil {
		_ = errors.Join(l.store.Delete(ctx, l.path(logDir)), l.store.Delete(ctx, l.path(vectorDir))) // Empty folders do no harm.
	}
	return err
}

// write stores a file that readers see whole or not at all. Only _last_checkpoint is ever replaced, so a write
// that timed out and arrives late cannot change a version.
func (l *Log) write(ctx context.Context, path string, content func(io.Writer) error) error {
	start := l.store.Add
	if path == l.path(logDir, lastCheckpoint) {
		start = l.store.Replace
	}
	return store.Write(ctx, start, path, content)
}
