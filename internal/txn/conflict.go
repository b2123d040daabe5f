package txn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/changes"
	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/manifest"
	"flightd/scan"
)

// A Check returns a conflict if a transaction may not commit after a concurrent edit.
type Check func(ctx context.Context, c Concurrent) error

// Concurrent is an edit that another transaction committed after this one's snapshot.
type Concurrent struct{ changes.Change }

func (c Concurrent) run(ctx context.Context, checks []Check) error {
	for _, check := range checks {
		if err := check(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// Validate runs checks on every edit after the pinned snapshot from, up to a version. An explicit transaction
// passes over the deletes of expired rows: see TableTxn.validate.
func (t *Txn) Validate(ctx context.Context, from *snapshot.Snapshot, to int64, checks ...Check) error {
	if len(checks) == 0 {
		return nil
	}
	return changes.Between(t.Manifest, from, to, func(change changes.Change) error {
		if change.Expires() && t.Explicit() {
			return nil
		}
		return Concurrent{change}.run(ctx, checks)
	})
}

type retriable struct{ error }

func (r retriable) Unwrap() error { return r.error }

// Retriable marks a conflict that a single statement resolves by starting over. It leaves any other error as it is.
func Retriable(err error) error {
	if errors.Is(err, fault.ErrConflict) {
		return retriable{err}
	}
	return err
}

func conflict(table string, winner manifest.CommitRef, did string) error {
	return fault.Conflict("version %d (%s) of table %q %s; run it again", winner.Version, winner.Operation, table, did)
}

// Conflict returns the conflict with the edit. The format says what that did.
func (c Concurrent) Conflict(format string, args ...any) error {
	err := conflict(c.Before.Name, manifest.CommitRef{Version: c.Version, Operation: c.Operation}, fmt.Sprintf(format, args...))
	if c.Expires() {
		return Retriable(err)
	}
	return err
}

// CheckColumns returns a conflict if the edit dropped one of the columns or a field of it, changed its type, or
// changed categories whose order a filter tests.
func (c Concurrent) CheckColumns(fields []column.Field) error {
	if c.Definition == nil {
		return nil
	}
	before, after := c.Before.Schema, c.After.Schema
	for _, field := range fields {
		was, had := before.Index(field.ID)
		switch is, has := after.Index(field.ID); {
		case !had:
		case !has:
			return c.Conflict("dropped column %q, which this transaction names", field.Name)
		case !after.Fields()[is].Extends(before.Fields()[was]):
			return Retriable(c.Conflict("changed the type of column %q, which this transaction names", field.Name))
		case field.Ranked && !after.Fields()[is].Order.Equal(before.Fields()[was].Order):
			return Retriable(c.Conflict("changed the categories of column %q, whose order this transaction tests", field.Name))
		}
	}
	return nil
}

// CheckRows returns a conflict if the edit added or removed a matching row.
func (c Concurrent) CheckRows(ctx context.Context, m *scan.Matcher) error {
	if !c.ChangesRows() {
		return nil
	}
	did := "removed"
	matches, err := m.Match(ctx, slices.Values(c.Removed()))
	if err == nil && len(matches) == 0 {
		did = "added"
		matches, err = m.Match(ctx, slices.Values(c.Added()))
	}
	// A row on which the filter fails would have changed the statement's result too.
	if len(matches) > 0 || errors.Is(err, fault.ErrInvalid) {
		return c.rowConflict(did)
	}
	return err
}

func (c Concurrent) rowConflict(did string) error {
	return c.Conflict("%s rows that this transaction depends on", did)
}

// EachMatch is CheckRows for a matcher that also passes a few other rows. It visits the rows that pass, with
// the conflict to report if one of them is a true match.
func (c Concurrent) EachMatch(ctx context.Context, m *scan.Matcher, visit func(file *snapshot.File, rows *roaring.Bitmap, conflict error)) error {
	for i, files := range [][]*snapshot.File{c.Removed(), c.Added()} {
		did := []string{"removed", "added"}[i]
		matches, err := m.Match(ctx, slices.Values(files))
		if errors.Is(err, fault.ErrInvalid) {
			return c.rowConflict(did)
		} else if err != nil {
			return err
		}
		for _, file := range files {
			if rows := matches[file.ID]; rows != nil {
				visit(file, rows, c.rowConflict(did))
			}
		}
	}
	return nil
}

// CheckPartitions returns a conflict if the edit touched a file in one of the partitions.
// Background work, which may have begun under the other scope, does not count.
func (c Concurrent) CheckPartitions(partitions map[value.Key]bool) error {
	if c.Background {
		return nil
	}
	touched := slices.Clone(c.Add)
	for _, id := range slices.AppendSeq(slices.Clone(c.Remove), maps.Keys(c.Delete)) {
		touched = append(touched, c.Before.File(id))
	}
	for _, file := range touched {
		if partitions[file.Partition] || len(c.Before.PartitionBy) == 0 {
			return c.Conflict("changed the same partition, and conflict_scope is partition")
		}
	}
	return nil
}

// CheckNoRestore returns a conflict if the edit was a restore, which may bring deleted rows back.
func (c Concurrent) CheckNoRestore() error {
	if c.Operation == snapshot.Restore {
		return c.Conflict("went back to an earlier version")
	}
	return nil
}

// expect returns a conflict if a user has changed the table after a version, and otherwise the
// check that they do not. With where, only matching rows count. Version 0 is the missing table.
func (tt *TableTxn) expect(ctx context.Context, version int64, where *scan.Matcher) (Check, error) {
	start, since := tt.start, fmt.Sprintf("after the expected version %d", version)
	unchanged := func(ctx context.Context, c Concurrent) error {
		switch {
		case !c.ChangesTable(c.Before):
		case c.Operation == snapshot.Rename:
			return c.Conflict("renamed the table %s", since)
		case c.ChangesColumns(c.Before):
			return c.Conflict("changed the columns %s", since)
		case where != nil:
			return c.CheckRows(ctx, where)
		default:
			return c.Conflict("changed rows %s", since)
		}
		return nil
	}
	switch {
	case version < 0:
		return nil, fault.Invalid("expected_version must not be negative")
	case start == nil && version > 0:
		return nil, tt.NoSuchTable()
	case start == nil:
	case version > start.Version:
		return nil, fault.Conflict("table %q is at version %d, before the expected version %d", start.Name, start.Version, version)
	case version < start.Changed.Version:
		changed := conflict(start.Name, start.Changed, "changed it "+since)
		if where == nil {
			return nil, changed
		}
		old, pin, err := tt.Txn.Manifest.At(start, version)
		if errors.Is(err, fault.ErrNotFound) {
			return nil, changed
		} else if err != nil {
			return nil, err
		}
		defer pin.Release()
		if err := tt.Txn.Validate(ctx, old, start.Version, unchanged); err != nil {
			return nil, err
		}
	}
	return unchanged, nil
}
