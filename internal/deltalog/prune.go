package deltalog

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strconv"

	"flightd/internal/fault"
	"flightd/internal/store"
)

const (
	// A checkpoint is due once there are minVersions since the last, and they cost a reader more
	// than it would. Opening a commit costs about as much as reading versionCost actions.
	minVersions = 25
	versionCost = 200
	// keptBases bounds the log, and gives its readers 100 versions in which to finish.
	keptBases = 5
)

// Compact writes a checkpoint if one is due, and deletes the oldest versions. Publish does not
// wait for it.
func (l *Log) Compact(ctx context.Context) error {
	return l.prune(ctx, func() (checkpoint bool, oldest int64, err error) {
		if !l.loaded || len(l.bases) == 0 {
			return false, 0, nil
		}
		s, last := l.latest, l.bases[len(l.bases)-1]
		versions := s.version - last.version
		if s.stopped() {
			return versions > 0, s.version, nil
		}
		due := versions >= minVersions && versions*versionCost+s.actions-last.actions >= int64(s.files.Len())
		return due, l.bases[max(0, len(l.bases)-keptBases)].version, nil
	})
}

// Forget publishes the head, and deletes the Delta versions that show the table before one of its
// versions. After it, the log neither names nor describes a file that only those held.
func (l *Log) Forget(ctx context.Context, before int64) error {
	return l.prune(ctx, func() (checkpoint bool, oldest int64, err error) {
		if err := l.publish(ctx, l.features); err != nil || !l.loaded || len(l.bases) == 0 {
			return false, 0, err
		}
		if first := slices.IndexFunc(l.bases, func(b base) bool { return b.source >= before }); first >= 0 {
			return false, l.bases[first].version, nil
		}
		// With no history left, the features that only it needed can go.
		err = l.publish(ctx, func() []string { return nil })
		return err == nil && l.bases[len(l.bases)-1].version < l.latest.version, l.latest.version, err
	})
}

// prune calls plan under the lock. Outside it, it writes any checkpoint of the latest version,
// and deletes all that no version from oldest on needs.
func (l *Log) prune(ctx context.Context, plan func() (checkpoint bool, oldest int64, err error)) (err error) {
	defer fault.Recover(&err)
	l.pruning.Lock()
	defer l.pruning.Unlock()
	l.mu.Lock()
	checkpoint, oldest, err := plan()
	s := l.latest
	l.mu.Unlock()
	if err == nil && checkpoint {
		err = l.writeCheckpoint(ctx, s, true)
	}
	if err != nil {
		return err
	}

	l.mu.Lock()
	if checkpoint && len(l.bases) > 0 && l.bases[len(l.bases)-1].version < s.version {
		l.bases = append(l.bases, s.base())
	}
	l.bases = slices.DeleteFunc(l.bases, func(b base) bool { return b.version < oldest })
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

	if err := l.deleteWhere(ctx, func(file listed) bool { return vectors[file.Path] || file.suffix != "" && file.version < oldest }); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.retired, func(path string, _ int64) bool { return vectors[path] })
	l.pruned = oldest
	return nil
}

// listed is a file of the log. Those of one version have a suffix.
type listed struct {
	store.Entry
	version int64
	suffix  string
}

// list returns the log's files, newest version first and a commit before its checkpoint, and then
// those of no version.
func (l *Log) list(ctx context.Context) (files []listed, err error) {
	const digits = 20
	for _, dir := range []string{logDir, vectorDir} {
		entries, err := l.store.List(ctx, l.path(dir))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			file, name := listed{Entry: entry, version: -1}, path.Base(entry.Path)
			if version, err := strconv.ParseInt(name[:min(digits, len(name))], 10, 64); err == nil && len(name) > digits {
				file.version, file.suffix = version, name[digits:]
			}
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b listed) int {
		return cmp.Or(cmp.Compare(b.version, a.version), cmp.Compare(b.suffix, a.suffix))
	})
	return files, nil
}

// deleteWhere goes from the newest version down, because a reader may take commits whose start
// is gone for the whole table.
func (l *Log) deleteWhere(ctx context.Context, doomed func(listed) bool) error {
	files, err := l.list(ctx)
	if err != nil {
		return err
	}
	for _, file := range files {
		if doomed(file) {
			if err := l.store.Delete(ctx, file.Path); err != nil {
				return err
			}
		}
	}
	return nil
}
