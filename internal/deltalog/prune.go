package deltalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"sort"
	"strconv"

	"flightd/internal/fault"
	"flightd/internal/store"
)

const (
	// A checkpoint is due once there are minVersions commits since the last, and reading them costs more than
	// reading a checkpoint would. Opening a commit costs a reader about as much as versionCost actions.
	minVersions = 25
	versionCost = 200
)

// Compact writes a checkpoint if one is due, and deletes the versions that no reader should use.
// Publish does not wait for it.
func (l *Log) Compact(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	l.pruning.Lock()
	defer l.pruning.Unlock()
	l.mu.Lock()
	s, loaded, oldest, actions := l.latest, l.loaded, l.oldest, l.actions
	versions := int(s.version - l.checkpointed)
	l.mu.Unlock()
	switch {
	case !loaded || s.metadata == nil:
		return nil
	case s.stopped():
		return l.startAt(ctx, s)
	case s.version-oldest >= l.maxVersions:
		return l.trim(ctx, s, func(commit logFile) (bool, error) { return s.version-commit.version < l.maxVersions*99/100, nil })
	case versions >= minVersions && versions*versionCost+actions >= s.files.Len():
		if err := l.checkpoint(ctx, s); err != nil {
			return err
		}
	}
	return l.deleteBefore(ctx, oldest)
}

// Forget publishes the head, and deletes the Delta versions that show table versions below horizon. Afterwards the
// log has neither the name nor the statistics of a file that only those versions held.
func (l *Log) Forget(ctx context.Context, horizon int64) (err error) {
	defer fault.Recover(&err)
	l.pruning.Lock()
	defer l.pruning.Unlock()
	l.mu.Lock()
	err = l.publish(ctx, horizon)
	s, loaded := l.latest, l.loaded
	l.mu.Unlock()
	if err != nil || !loaded || s.metadata == nil {
		return err
	}
	return l.trim(ctx, s, func(commit logFile) (bool, error) {
		source, err := l.sourceOf(ctx, commit)
		return source >= horizon && !s.stopped(), err
	})
}

// trim deletes the start of the log, up to the first version that is wanted and shows the table, or else up to
// latest. wanted must be true for every version after one for which it is.
func (l *Log) trim(ctx context.Context, latest state, wanted func(commit logFile) (bool, error)) error {
	files, err := l.list(ctx)
	if err != nil {
		return err
	}
	versions := readable(files, latest.version)
	first := sort.Search(len(versions), func(i int) bool {
		found, failure := wanted(versions[i].commit)
		err = cmp.Or(err, failure)
		return found
	})
	for ; err == nil && first < len(versions)-1; first++ {
		if s, err := l.read(ctx, versions[:first+1]); err == nil {
			return l.startAt(ctx, s)
		} else if !errors.Is(err, errDiffers) {
			return err
		}
	}
	if err != nil {
		return err
	}
	return l.startAt(ctx, latest)
}

// startAt gives s a checkpoint, and deletes the versions before it.
func (l *Log) startAt(ctx context.Context, s state) error {
	l.mu.Lock()
	oldest := l.oldest
	l.mu.Unlock()
	if s.version > oldest {
		if err := l.checkpoint(ctx, s); err != nil {
			return err
		}
	}
	return l.deleteBefore(ctx, s.version)
}

// checkpoint gives a committed version a checkpoint, and points readers at it if it is the last.
func (l *Log) checkpoint(ctx context.Context, s state) error {
	if err := l.writeCheckpoint(ctx, s, true); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.version < l.checkpointed {
		return nil
	}
	l.checkpointed, l.actions = s.version, 0
	return l.writeLastCheckpoint(ctx, s)
}

// deleteBefore deletes all that no version from oldest on needs.
func (l *Log) deleteBefore(ctx context.Context, oldest int64) error {
	l.mu.Lock()
	l.oldest = max(l.oldest, oldest)
	vectors := map[string]bool{}
	for path, since := range l.retired {
		if since <= oldest {
			vectors[path] = true
		}
	}
	l.mu.Unlock()
	if oldest <= l.pruned && len(vectors) == 0 {
		return nil
	}

	if err := l.deleteWhere(ctx, func(file logFile) bool { return vectors[file.Path] || file.suffix != "" && file.version < oldest }); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.retired, func(path string, _ int64) bool { return vectors[path] })
	l.pruned = oldest
	return nil
}

// logFile is a file in the log's folders. suffix is empty unless its name starts with a version.
type logFile struct {
	store.Entry
	version int64
	suffix  string
}

// list returns the log's files, newest version first and a commit before its checkpoint, and then
// those of no version.
func (l *Log) list(ctx context.Context) (files []logFile, err error) {
	const digits = 20
	for _, dir := range []string{logDir, vectorDir} {
		entries, err := l.store.List(ctx, l.path(dir))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			file, name := logFile{Entry: entry, version: -1}, path.Base(entry.Path)
			if version, err := strconv.ParseInt(name[:min(digits, len(name))], 10, 64); err == nil && len(name) > digits {
				file.version, file.suffix = version, name[digits:]
			}
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b logFile) int {
		return cmp.Or(cmp.Compare(b.version, a.version), cmp.Compare(b.suffix, a.suffix))
	})
	return files, nil
}

// deleteWhere deletes from the newest version down. If the first commits went first, a reader might take the
// remaining ones for the whole table.
func (l *Log) deleteWhere(ctx context.Context, obsolete func(logFile) bool) error {
	files, err := l.list(ctx)
	if err != nil {
		return err
	}
	for files = slices.DeleteFunc(files, func(file logFile) bool { return !obsolete(file) }); len(files) > 0; {
		// A long log is deleted in parallel, in groups that shrink towards its start.
		count := min(store.Parallelism(l.store, 1), 1+len(files)/minVersions)
		if err := store.Each(ctx, l.store, files[:count], func(ctx context.Context, file logFile) error {
			return l.store.Delete(ctx, file.Path)
		}); err != nil {
			return err
		}
		files = files[count:]
	}
	return nil
}
