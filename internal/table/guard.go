package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/manifest"
	"flightd/scan"
)

// A guard returns a conflict if a job may not commit after another job's edit.
type guard func(ctx context.Context, r rival) error

// rival is an edit that another job committed.
type rival struct {
	snapshot.Edit
	version       int64
	before, after *snapshot.Snapshot
}

// retriable marks a conflict that a single statement resolves by starting over.
type retriable struct{ error }

func (r retriable) Unwrap() error { return r.error }

func conflict(table string, winner manifest.Mark, did string) error {
	return fault.Conflict("version %d (%s) of table %q %s; run the job again", winner.Version, winner.Operation, table, did)
}

func (r rival) conflict(format string, args ...any) error {
	return conflict(r.before.Name, manifest.Mark{Version: r.version, Operation: r.Operation}, fmt.Sprintf(format, args...))
}

func (r rival) dropped(column string) error {
	return r.conflict("dropped column %q, which this job names", column)
}

// follow shows the guards every edit after the pinned snapshot from, up to a version.
func (db *DB) follow(ctx context.Context, from *snapshot.Snapshot, to int64, guards []guard) error {
	for version, before := from.Version+1, from; version <= to && len(guards) > 0; version++ {
		edits, err := db.manifest.Edits(from.Table, version-1, before.Definition)
		if err != nil {
			return err
		}
		for _, edit := range edits {
			r := rival{edit, version, before, before.Apply(edit)}
			for _, check := range guards {
				if err := check(ctx, r); err != nil {
					return err
				}
			}
			before = r.after
		}
	}
	return nil
}

// redefinition returns the conflict with the first commit after from that changed the definition.
func (db *DB) redefinition(ctx context.Context, from *snapshot.Snapshot, head *manifest.Table) error {
	const did = "added or replaced a column that this job writes"
	return cmp.Or(db.follow(ctx, from, head.Version, []guard{func(_ context.Context, r rival) error {
		if r.Definition == nil {
			return nil
		}
		return r.conflict(did)
	}}), conflict(head.Name, head.Changed, did))
}

// keepsColumns returns a conflict if the edit dropped one of the columns or changed its type,
// or changed categories whose order the job tests.
func (r rival) keepsColumns(fields []expr.Field) error {
	if r.Definition == nil {
		return nil
	}
	for _, field := range fields {
		was, had := r.before.Schema.Index(field.ID)
		if is, has := r.after.Schema.Index(field.ID); had && !has {
			return r.dropped(field.Name)
		} else if had && !r.after.Schema.Holds(r.before.Schema.Fields()[was]) {
			return retriable{r.conflict("changed the type of column %q, which this job names", field.Name)}
		} else if had && field.Ranked && !r.after.Schema.Fields()[is].Order.Equal(r.before.Schema.Fields()[was].Order) {
			return retriable{r.conflict("changed the categories of column %q, whose order this job tests", field.Name)}
		}
	}
	return nil
}

// added returns the matching rows that the edit added.
func (r rival) added(ctx context.Context, m *scan.Matcher) (scan.Matches, error) {
	if !r.ChangesRows() {
		return nil, nil
	}
	return m.Match(ctx, slices.Values(r.Add))
}

// removed returns the matching rows that the edit removed.
func (r rival) removed(ctx context.Context, m *scan.Matcher) (scan.Matches, error) {
	if !r.ChangesRows() {
		return nil, nil
	}
	var files []*snapshot.File
	for _, id := range r.Remove {
		files = append(files, r.before.File(id))
	}
	for id, rows := range r.Delete {
		files = append(files, only(r.before.File(id), rows))
	}
	return m.Match(ctx, slices.Values(files))
}

// only returns a file in which all but some rows count as deleted.
func only(f *snapshot.File, rows *roaring.Bitmap) *snapshot.File {
	return f.Without(roaring.Flip(rows, 0, uint64(f.Rows)))
}

// keepsRows returns a conflict if the edit added or removed a matching row.
func (r rival) keepsRows(ctx context.Context, m *scan.Matcher) error {
	did := "removed"
	matches, err := r.removed(ctx, m)
	if err == nil && len(matches) == 0 {
		did = "added"
		matches, err = r.added(ctx, m)
	}
	// A row on which the filter fails would have changed the job's result too.
	if len(matches) > 0 || errors.Is(err, fault.ErrInvalid) {
		return r.conflict("%s rows that this job depends on", did)
	}
	return err
}

// keepsPartitions returns a conflict if the edit touched a file in one of the partitions.
// Background work, which may have begun under the other scope, does not count.
func (r rival) keepsPartitions(partitions map[expr.Key]bool) error {
	if r.Background {
		return nil
	}
	touched := slices.Clone(r.Add)
	for _, id := range r.Remove {
		touched = append(touched, r.before.File(id))
	}
	for id := range r.Delete {
		touched = append(touched, r.before.File(id))
	}
	for _, file := range touched {
		if partitions[file.Partition] || len(r.before.PartitionBy) == 0 {
			return r.conflict("changed the same partition, and conflict_scope is partition")
		}
	}
	return nil
}

// keepsHistory returns a conflict if the edit was a restore, which may bring deleted rows back.
func (r rival) keepsHistory() error {
	if r.Operation == snapshot.Restore {
		return r.conflict("went back to an earlier version")
	}
	return nil
}
