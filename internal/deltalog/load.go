package deltalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// errDiffers is returned for a version that is damaged, or does not show the table version that it names.
var errDiffers = fault.Corrupt("it differs from the table")

// load reads the latest version back from the store, as a reader would. If that differs from the table, it leaves
// the state empty, so that the next commit rebuilds the log.
func (l *Log) load(ctx context.Context) error {
	files, err := l.list(ctx)
	if err != nil {
		return err
	}
	// Version numbers never go back, because readers may remember one. So older versions that a failed Remove left
	// are ignored.
	l.latest, l.actions, l.retired = state{version: l.latest.version}, 0, map[string]int64{}
	if len(files) > 0 && files[0].suffix != "" && files[0].version >= l.latest.version {
		l.latest.version = files[0].version
		versions := readable(files, l.latest.version)
		s, err := l.read(ctx, versions)
		if err = cmp.Or(err, l.checkVectors(s, files)); err == nil {
			l.latest, l.oldest, l.checkpointed = s, versions[0].commit.version, sinceCheckpoint(versions)[0].commit.version
		} else if errors.Is(err, errDiffers) {
			slog.Warn("a Delta log will be written anew", "location", l.store.Locate(l.table.Dir()), "reason", err)
		} else {
			return err
		}
	}
	for _, file := range files {
		if strings.HasPrefix(path.Base(file.Path), ".") { // It was left half written.
			if err := l.store.Delete(ctx, file.Path); err != nil {
				return err
			}
		} else if path.Dir(file.Path) == l.path(vectorDir) {
			l.retired[file.Path] = max(l.latest.version, 0)
		}
	}
	for e := range l.latest.files.Values() {
		if e.vector.inFile() {
			delete(l.retired, l.vectorPath(e.vector))
		}
	}
	if l.loaded = true; l.latest.table == nil {
		return nil
	}
	// An older flightd may have had other rules for the schema, and for when to stop the log.
	return l.commit(ctx, l.latest.table, run{}, l.latest.features)
}

// checkVectors fails if a version names a vector file that the store has lost.
func (l *Log) checkVectors(s state, files []logFile) error {
	present := map[string]bool{}
	for _, file := range files {
		present[file.Path] = true
	}
	for e := range s.files.Values() {
		if e.vector.inFile() && !present[l.vectorPath(e.vector)] {
			return fmt.Errorf("%w: %s is missing", errDiffers, l.vectorPath(e.vector))
		}
	}
	return nil
}

// versionFiles is the files of one version. Its checkpoint may be missing, or another program's.
type versionFiles struct{ commit, checkpoint logFile }

// isBase reports whether the version can be read without earlier ones: it is the first, or has a checkpoint.
func (v versionFiles) isBase() bool { return v.checkpoint.suffix != "" || v.commit.version == 0 }

// readable returns the longest series of versions that starts with a base and ends with last.
func readable(files []logFile, last int64) (versions []versionFiles) {
	count := 0
	for _, file := range files {
		switch n := len(versions); {
		case file.suffix == commitSuffix && file.version == last-int64(n):
			versions = append(versions, versionFiles{commit: file})
		case file.suffix == checkpointSuffix && n > 0 && file.version == versions[n-1].commit.version:
			versions[n-1].checkpoint = file
		}
		if n := len(versions); n > 0 && versions[n-1].isBase() {
			count = n
		}
	}
	slices.Reverse(versions[:count])
	return versions[:count]
}

// sinceCheckpoint returns the versions from the last base on.
func sinceCheckpoint(versions []versionFiles) []versionFiles {
	first := len(versions) - 1
	for !versions[first].isBase() {
		first--
	}
	return versions[first:]
}

func (l *Log) content(ctx context.Context, file logFile) ([]byte, error) {
	content := make([]byte, file.Bytes)
	return content, l.store.ReadAt(ctx, file.Path, content, 0)
}

// sourceOf returns the table version that a commit shows, or 0 if flightd did not write it.
func (l *Log) sourceOf(ctx context.Context, commit logFile) (int64, error) {
	commit.Bytes = min(commit.Bytes, 1<<10) // The commitInfo comes first.
	content, err := l.content(ctx, commit)
	var first action
	if json.NewDecoder(bytes.NewReader(content)).Decode(&first) != nil || first.CommitInfo == nil {
		return 0, err
	}
	return first.CommitInfo.Source, err
}

// read replays some readable versions and returns the last. It fails with errDiffers unless that shows the table.
func (l *Log) read(ctx context.Context, versions []versionFiles) (state, error) {
	if len(versions) == 0 {
		return state{}, fmt.Errorf("%w: some of its versions are missing", errDiffers)
	}
	last := versions[len(versions)-1].commit
	r := replay{log: l, state: state{version: last.version}, live: map[logicalFile]*entry{}}
	for _, v := range sinceCheckpoint(versions) {
		file := cmp.Or(v.checkpoint, v.commit)
		content, err := l.content(ctx, file)
		if err != nil {
			return state{}, err
		}
		if err := r.apply(ctx, file, content); err != nil {
			return state{}, cmp.Or(ctx.Err(), fmt.Errorf("%w: version %d: %w", errDiffers, file.version, err))
		}
	}
	source, err := l.sourceOf(ctx, last)
	if err != nil || r.stopped() {
		return r.state, err
	}
	if r.table, err = l.source.At(source); err != nil {
		return state{}, err
	}
	r.files = r.files.With(func(files *btree.Map[snapshot.FileID, *entry]) {
		for _, e := range r.live {
			files.Set(e.id, e)
		}
	})
	if source == 0 || r.metadata == nil || len(r.live) != r.files.Len() || !r.showsTable() {
		return state{}, fmt.Errorf("%w in version %d", errDiffers, last.version)
	}
	return r.state, nil
}

// showsTable reports whether the state has just its table's files and deleted rows.
func (s *state) showsTable() bool {
	if s.table == nil || s.table.Totals.Files != int64(s.files.Len()) {
		return false
	}
	for file := range s.table.Files() {
		v, _ := newVector(file)
		if e := s.files.Get(file.ID); e == nil || !e.vector.sameRows(v) {
			return false
		}
	}
	return true
}
