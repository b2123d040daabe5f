package txn

import (
	"cmp"
	"context"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

// A rename keeps the table's id, versions and files, and so its TableTxn. Only Txn.byName changes.
//
// INVARIANT: for each name that a transaction gives to a table, the first TableTxn of that name has a change or a
// check. So the commit finds any concurrent write that took the name.

// checkFree refuses a new name that another table has. The name is "" where there is none.
func (tt *TableTxn) checkFree(name string) error {
	if name == "" {
		return nil
	}
	if other := tt.Txn.table(name); other != tt && other.Snapshot().Exists() {
		return fault.Exists("table %q already exists; to put this one in its place, drop or rename it first, in the same transaction",
			other.Snapshot().Name)
	}
	return nil
}

// moveFrom makes the transaction find the table under its new name, if the last statement gave it one.
func (tt *TableTxn) moveFrom(old string) {
	t, name := tt.Txn, manifest.Fold(tt.Snapshot().Name)
	if name == manifest.Fold(old) {
		return
	}
	// With a check, even one that passes every edit, a missing table must still be missing at the commit.
	displaced := t.byName[name]
	displaced.checks = append(displaced.checks, func(context.Context, Concurrent) error { return nil })
	t.byName[name] = tt
	t.addTable(old, nil).vacated = true
}

// lostName returns the conflict with the commit that dropped or renamed the table. It leaves out
// the new name, to which the caller may have no right.
func (tt *TableTxn) lostName(ctx context.Context) error {
	t, base := tt.Txn, tt.base
	head := t.Manifest.Catalog().ByID(base.Table)
	if head == nil {
		return conflict(base.Name, manifest.CommitRef{Version: t.Manifest.DroppedAt(base.Table), Operation: snapshot.Drop}, "dropped the table")
	}
	const did = "renamed the table"
	first := t.Validate(ctx, base, head.Version, func(_ context.Context, c Concurrent) error {
		if c.Operation == snapshot.Rename {
			return c.Conflict(did)
		}
		return nil
	})
	return cmp.Or(first, conflict(base.Name, head.Changed, did))
}

// nameTaken returns the conflict with a table whose name was free when the transaction began.
func (tt *TableTxn) nameTaken(head *manifest.Table) error {
	if tt.Txn.catalog.ByID(head.Table) != nil {
		return fault.Conflict("a rename gave the name %q to another table first; run it again", head.Name)
	}
	return conflict(head.Name, manifest.CommitRef{Version: 1, Operation: snapshot.Create}, "created the table first")
}
