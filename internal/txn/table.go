package txn

import (
	"cmp"
	"context"
	"slices"
	"time"

	"flightd/internal/changes"
	"flightd/internal/expire"
	"flightd/internal/fault"
	"flightd/internal/index"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

// TableTxn is a transaction's work on one table.
type TableTxn struct {
	Txn *Txn
	// start is the table when the transaction began, or nil.
	start *manifest.Table
	// base is the version up to which the checks have seen the commits. It is blank for a missing
	// table, and gets an id only when the transaction writes to it.
	base       *snapshot.Snapshot
	statements []*Statement
	checks     []Check
	notes      []string
	// reads is nil until an explicit transaction scans the table.
	reads *readSet
	// replaced says that the transaction removed all rows, so that what it reads now is its own.
	replaced bool
	// vacated marks a table that is missing because the transaction renamed another. Whatever has its name in
	// the manifest is the business of that one's TableTxn.
	vacated bool
	// expired holds the deletes of expired rows between start and base. writes is what the commit tells other
	// transactions, for those that they have passed over.
	expired []changes.Change
	writes  commitWrites

	// snapshots holds base, and base after each edit. changes holds those edits.
	snapshots []*snapshot.Snapshot
	changes   []manifest.TableCommit
}

// Snapshot returns the table as the transaction sees it, which may be blank.
func (tt *TableTxn) Snapshot() *snapshot.Snapshot { return tt.snapshots[len(tt.snapshots)-1] }

// Snapshots returns the table before the transaction's edits, and after each.
func (tt *TableTxn) Snapshots() []*snapshot.Snapshot { return tt.snapshots }

// Existing is Snapshot for a statement that cannot create the table.
func (tt *TableTxn) Existing() (*snapshot.Snapshot, error) {
	if view := tt.Snapshot(); view.Exists() {
		return view, nil
	}
	return nil, tt.NoSuchTable()
}

// NoSuchTable returns the error for a table that is missing.
func (tt *TableTxn) NoSuchTable() error { return tt.Txn.noSuchTable(tt.Snapshot().Name) }

// Replaced reports whether the transaction has removed all the rows that it began with.
func (tt *TableTxn) Replaced() bool { return tt.replaced }

// At returns a committed version of the table, pinned for as long as the transaction.
func (tt *TableTxn) At(version int64) (*snapshot.Snapshot, error) {
	view, err := tt.Existing()
	if err != nil {
		return nil, err
	}
	if tt.start == nil || tt.start.Table != view.Table {
		return nil, fault.NotFound("table %q has no version %d: this transaction created it", view.Name, version)
	}
	old, pin, err := tt.Txn.Manifest.At(tt.start, version)
	if err == nil {
		tt.Txn.AtEnd(pin.Release)
	}
	return old, err
}

// VersionAsOf returns the version that was the latest at a moment.
func (tt *TableTxn) VersionAsOf(moment time.Time) (int64, error) {
	text := moment.UTC().Format(time.RFC3339Nano)
	if tt.start == nil {
		return 0, fault.NotFound("table %q has no version as of %s: this transaction created it", tt.base.Name, text)
	}
	found, err := tt.Txn.Manifest.AsOf(tt.start, moment)
	if err == nil && found.Time().After(moment) {
		err = fault.NotFound("table %q has no version as of %s: the oldest, version %d, is from %s",
			tt.base.Name, text, found.Version, found.Time().Format(time.RFC3339Nano))
	}
	return found.Version, err
}

// assignID gives a missing table the id that its files are written under.
func (tt *TableTxn) assignID(ctx context.Context) error {
	if tt.base.Table != 0 {
		return nil
	}
	blank, err := tt.Txn.newTable(ctx, tt.base.Name)
	if err == nil {
		tt.base, tt.snapshots[0] = blank, blank
	}
	return err
}

// Add applies a new statement. If that fails, the transaction is as it was.
func (tt *TableTxn) Add(ctx context.Context, s *Statement) (err error) {
	name := tt.Snapshot().Name
	if s.Reset != nil && s.Reset.Operation == snapshot.Drop {
		if s.successor, err = tt.Txn.newTable(ctx, name); err != nil {
			return err
		}
	}
	if err := tt.checkFree(s.NewName); err != nil {
		return err
	}
	if err := tt.apply(ctx, s); err != nil {
		return err
	}
	tt.moveFrom(name)
	tt.statements, tt.replaced = append(tt.statements, s), tt.replaced || s.Reset != nil
	if s.Validate != nil {
		tt.checks = append(tt.checks, s.Validate)
	}
	return nil
}

func (tt *TableTxn) apply(ctx context.Context, s *Statement) error {
	view := tt.Snapshot()
	edit, err := s.Apply(ctx, view)
	if err != nil || edit.Operation == "" {
		return err
	}
	if edit.Definition, err = expire.Carry(view, edit); err != nil {
		return err
	} else if edit.Definition, err = index.Carry(view, edit.Definition); err != nil {
		return err
	}
	if tt.Txn.Explicit() && !pairsUpdates(view, edit) {
		edit.Updated = nil
	}
	if len(tt.changes) == 0 || tt.changes[len(tt.changes)-1].Base.Table != view.Table {
		tt.changes = append(tt.changes, manifest.TableCommit{Base: view})
	}
	change := &tt.changes[len(tt.changes)-1]
	change.Edits, change.Reset = append(change.Edits, edit), cmp.Or(s.Reset, change.Reset)
	next := s.successor
	if edit.Operation != snapshot.Drop {
		next = view.Apply(edit)
		next.Name, change.NewName = cmp.Or(s.NewName, view.Name), cmp.Or(s.NewName, change.NewName)
	}
	tt.snapshots = append(tt.snapshots, next)
	return nil
}

// pairsUpdates reports whether an edit marks as many old rows as new ones. It does not if a transaction updated
// rows that have expired since, and the change feed must then show plain deletes and inserts.
func pairsUpdates(before *snapshot.Snapshot, edit snapshot.Edit) bool {
	var unpaired int64
	count := func(id snapshot.FileID, all, sign int64) {
		if rows, marked := edit.Updated[id]; rows != nil {
			unpaired += sign * int64(rows.GetCardinality())
		} else if marked {
			unpaired += sign * all
		}
	}
	for _, file := range edit.Add {
		count(file.ID, file.LiveRows(), 1)
	}
	for _, id := range edit.Remove {
		count(id, before.File(id).LiveRows(), -1)
	}
	for id, rows := range edit.Delete {
		count(id, int64(rows.GetCardinality()), -1)
	}
	return unpaired == 0
}

// version returns the version that the commit gives the table.
func (tt *TableTxn) version() int64 {
	if len(tt.changes) == 0 {
		return tt.base.Version
	}
	return tt.changes[len(tt.changes)-1].Base.Version + 1
}

// addNote keeps a note for the history, once.
func (tt *TableTxn) addNote(note string) {
	if note != "" && !slices.Contains(tt.notes, note) {
		tt.notes = append(tt.notes, note)
	}
}
