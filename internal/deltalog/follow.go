package deltalog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"flightd/internal/snapshot"
)

// kind says how a streaming reader treats a Delta version. It treats all of a version alike, so edits of different
// kinds go into different versions.
type kind int

const (
	// appending removes nothing. A stream emits its files.
	appending kind = iota
	// optimizing moves rows to other files. A stream passes over it.
	optimizing
	// changing removes rows. A stream fails, or skips it if told to.
	changing
)

func kindOf(edits []snapshot.Edit) kind {
	switch {
	case !slices.ContainsFunc(edits, func(e snapshot.Edit) bool { return len(e.Remove)+len(e.Delete) > 0 }):
		return appending
	case !slices.ContainsFunc(edits, snapshot.Edit.ChangesRows):
		return optimizing
	}
	return changing
}

// run is consecutive edits that make one Delta version.
type run struct {
	kind  kind
	edits []snapshot.Edit
	// version is the table version whose rows and columns the edits lead to.
	version int64
}

// split divides the edits of the commit that follows a version into up to three runs: a leading OPTIMIZE, the
// rest, and a trailing OPTIMIZE. The rest stays together, so that no reader sees half of a transaction.
func split(edits []snapshot.Edit, after int64) []run {
	first, end := 0, len(edits)
	invisible := func(e snapshot.Edit) bool { return !e.ChangesRows() && e.Definition == nil }
	for end > 0 && invisible(edits[end-1]) {
		end--
	}
	for first < end && invisible(edits[first]) {
		first++
	}
	return slices.DeleteFunc([]run{
		{optimizing, edits[:first], after},
		{kindOf(edits[first:end]), edits[first:end], after + 1},
		{optimizing, edits[end:], after + 1},
	}, func(r run) bool { return len(r.edits) == 0 })
}

// follow publishes the table's commits up to head, in one Delta version for each run.
func (l *Log) follow(ctx context.Context, head *snapshot.Snapshot) error {
	var pending run
	definition := l.latest.table.Definition
	for version := l.latest.table.Version; version < head.Version; version++ {
		edits, err := l.source.Edits(version, definition)
		if err != nil {
			return err
		}
		for _, edit := range edits {
			definition = cmp.Or(edit.Definition, definition)
		}
		for _, r := range split(edits, version) {
			if r.kind != pending.kind && pending.edits != nil {
				table := l.latest.table.Apply(pending.edits...)
				table.Version = pending.version
				if err := l.commit(ctx, table, pending, l.latest.features); err != nil || l.latest.stopped() {
					return err
				}
				pending.edits = nil
			}
			pending = run{r.kind, append(pending.edits, r.edits...), r.version}
		}
	}
	return l.commit(ctx, head, pending, l.latest.features)
}

// touched returns, in order, the files that the run adds, removes or deletes from.
func (r run) touched() (ids []snapshot.FileID) {
	for _, edit := range r.edits {
		ids = slices.AppendSeq(append(ids, edit.Remove...), maps.Keys(edit.Delete))
		for _, file := range edit.Add {
			ids = append(ids, file.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
