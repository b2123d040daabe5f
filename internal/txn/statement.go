package txn

import (
	"cmp"
	"context"

	"flightd/internal/snapshot"
	"flightd/manifest"
	"flightd/scan"
)

// A Planner binds a request to a table as the transaction sees it, and writes the files that it
// needs. It runs again if a single statement starts over.
type Planner func(tt *TableTxn) (*Statement, error)

// Statement is one request's change to one table.
type Statement struct {
	// Validate, if set, sees each edit that is committed between the snapshot and this commit.
	Validate Check
	// Apply returns the edit for a snapshot, or one with no Operation if there is nothing to do. It
	// runs again on each newer version, and should read no file twice.
	Apply func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error)
	// Blind says that the statement reads no rows. Apply then does no I/O on a snapshot whose
	// definition it has seen, so it can run inside the manifest's queue and never loses a race.
	Blind bool
	// Reset is set if the statement replaces all rows, or drops the table.
	Reset *manifest.Reset
	// NewName is set if the statement renames the table.
	NewName string
	// Where, if set, picks the rows that the request's ExpectedVersion is about.
	Where *scan.Matcher
	// Writes describes the rows that the statement updates or deletes. It is nil for none, and for a Reset.
	Writes func(context.Context) ([]WriteSet, error)
	// Upload is the rows that the client sent, if it did.
	Upload Upload
	// Report, if set, adds to the outcome after the last Apply.
	Report func(*Outcome)

	// successor is the blank table that a drop leaves.
	successor *snapshot.Snapshot
}

// Upload is rows in new files, which Apply writes again if the table's columns no longer suit them.
type Upload interface {
	// Columns returns those in the files that the request names.
	Columns() []snapshot.Column
	// Retypes reports whether the upload replaces a column because that holds only nulls.
	Retypes() bool
}

// Constant returns the Apply of a statement whose edit does not depend on the snapshot.
func Constant(edit snapshot.Edit) func(context.Context, *snapshot.Snapshot) (snapshot.Edit, error) {
	return func(context.Context, *snapshot.Snapshot) (snapshot.Edit, error) { return edit, nil }
}

// NoChange returns a statement that commits only its request's receipt.
func NoChange() *Statement { return &Statement{Apply: Constant(snapshot.Edit{}), Blind: true} }

// ResetBy returns the Reset of an operation that goes back to a version's rows or, with 0, to none.
func ResetBy(operation snapshot.Operation, to int64) *manifest.Reset {
	return &manifest.Reset{CommitRef: manifest.CommitRef{Operation: operation}, RestoredVersion: to}
}

// Reporting makes the statement report a count of rows, as it stands after the last Apply.
func (s *Statement) Reporting(rows *int64) *Statement {
	s.Report = func(o *Outcome) { o.Rows = new(*rows) }
	return s
}

func (s *Statement) outcome(version int64) Outcome {
	outcome := Outcome{Version: version}
	if s.Report != nil {
		s.Report(&outcome)
	}
	return outcome
}

// Outcome is the answer to a write.
type Outcome struct {
	// Version is the one committed or, within a transaction, the one that it reads.
	Version int64  `json:"version"`
	Rows    *int64 `json:"rows,omitempty"`
	*Merged
	*Optimized
	// Held is the key under which a pending write waits for Accept.
	Held string `json:"held,omitempty"`
	// Replayed says that this is the outcome of an earlier request with the same id.
	Replayed bool `json:"replayed,omitempty"`
}

// Plus returns the outcome with the counts of an earlier run of the same statement added.
func (o Outcome) Plus(earlier Outcome) Outcome {
	o.Rows = new(*cmp.Or(o.Rows, new(int64)) + *earlier.Rows)
	if m := earlier.Merged; m != nil {
		o.Merged = &Merged{o.Inserted + m.Inserted, o.Updated + m.Updated, o.Deleted + m.Deleted}
	}
	return o
}

// Merged counts the rows that a merge changed.
type Merged struct {
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
}

// Optimized is what an OPTIMIZE did. A dry run counts what it would remove, and adds nothing.
type Optimized struct {
	FilesRemoved  int      `json:"files_removed"`
	FilesAdded    int      `json:"files_added"`
	BytesRemoved  int64    `json:"bytes_removed"`
	BytesAdded    int64    `json:"bytes_added"`
	RowsRewritten int64    `json:"rows_rewritten"`
	Reasons       []string `json:"reasons"`
}
