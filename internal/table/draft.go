package table

import (
	"cmp"
	"context"
	"slices"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/manifest"
	"flightd/scan"
)

// step is one statement's change to one table.
type step struct {
	// apply returns the edit for a snapshot, or one with no Operation if there is nothing to do.
	// It runs again on each newer head, and should do no work twice.
	apply func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error)
	// guard, if set, sees each commit that comes between the job's snapshot and its own commit.
	guard guard
	// blind says that the step reads no rows. Its apply then does no I/O on a snapshot whose
	// definition it has seen.
	blind bool
	// reset is set if the step replaces all rows, or drops the table.
	reset *manifest.Reset
	// where, if set, picks the rows that the statement's expected_version is about.
	where *scan.Matcher
	// report, if set, adds to the outcome after the last apply.
	report func(*Outcome)
	// successor is the blank table that a drop leaves.
	successor *snapshot.Snapshot
	// sent is the rows that the client uploaded, if it did.
	sent *upload
}

// draft is a job's work on one table.
type draft struct {
	job *job
	// start is the table when the job began, or nil.
	start *manifest.Table
	// base is the version up to which the guards have seen the commits. It is blank for a
	// missing table.
	base   *snapshot.Snapshot
	steps  []*step
	guards []guard
	notes  []string
	// reads is nil until a transaction scans the table.
	reads *readSet
	// replaced says that the job removed all rows, so that what it reads now is its own.
	replaced bool

	// views holds base, and base after each step. changes holds the edits that lead there.
	views   []*snapshot.Snapshot
	changes []manifest.Change
}

// view returns the table as the job sees it.
func (d *draft) view() *snapshot.Snapshot { return d.views[len(d.views)-1] }

// existing is view for a statement that cannot create the table.
func (d *draft) existing() (*snapshot.Snapshot, error) {
	if view := d.view(); view.Exists() {
		return view, nil
	}
	return nil, noSuchTable(d.job.caller, d.job.catalog, d.base.Name)
}

func noSuchTable(caller *auth.Principal, catalog manifest.Catalog, name string) error {
	var names []string
	for table := range catalog.Tables() {
		if table.Name != name && caller.May(auth.Read, table.Name) {
			names = append(names, table.Name)
		}
	}
	return Missing{fault.NotFound("table %q does not exist%s", name, fault.Hint(name, names)), name}
}

// Missing is the error for a table that does not exist.
type Missing struct {
	error
	Table string
}

func (m Missing) Unwrap() error { return m.error }

// add applies a new step, which may expect a version. If that fails, the draft is as it was.
func (d *draft) add(ctx context.Context, s *step, expected guard) error {
	if err := d.apply(ctx, s); err != nil {
		return err
	}
	d.steps, d.replaced = append(d.steps, s), d.replaced || s.reset != nil
	for _, g := range []guard{expected, s.guard} {
		if g != nil {
			d.guards = append(d.guards, g)
		}
	}
	return nil
}

func (d *draft) apply(ctx context.Context, s *step) error {
	view := d.view()
	edit, err := s.apply(ctx, view)
	if err != nil || edit.Operation == "" {
		return err
	}
	if len(d.changes) == 0 || d.changes[len(d.changes)-1].Base.Table != view.Table {
		d.changes = append(d.changes, manifest.Change{Base: view})
	}
	change := &d.changes[len(d.changes)-1]
	change.Edits, change.Reset = append(change.Edits, edit), cmp.Or(s.reset, change.Reset)
	if edit.Operation == snapshot.Drop {
		d.views = append(d.views, s.successor)
	} else {
		d.views = append(d.views, view.Apply(edit))
	}
	return nil
}

func (d *draft) blind() bool {
	return len(d.guards) == 0 && !slices.ContainsFunc(d.steps, func(s *step) bool { return !s.blind })
}

// current reports whether head, which is nil for a missing table, is the draft's base.
func (d *draft) current(head *manifest.Table) bool {
	if head == nil {
		return !d.base.Exists()
	}
	// A version's number would not do: base may come from a write of the manifest that failed.
	return head.Snapshot == d.base
}

// rebase moves the draft onto head, or returns the conflict that forbids it.
func (d *draft) rebase(ctx context.Context, head *manifest.Table) error {
	switch {
	case d.current(head):
		return nil
	case d.base.Exists() && (head == nil || head.Table != d.base.Table):
		dropped := manifest.Mark{Version: d.job.db.manifest.DroppedAt(d.base.Table), Operation: snapshot.Drop}
		return conflict(d.base.Name, dropped, "dropped the table")
	case !d.base.Exists() && !d.blind():
		return retriable{conflict(head.Name, manifest.Mark{Version: 1, Operation: snapshot.Create}, "created the table first")}
	}
	if err := d.job.db.follow(ctx, d.base, head.Version, d.guards); err != nil {
		return err
	}
	from := d.base
	d.base, d.views, d.changes = head.Snapshot, []*snapshot.Snapshot{head.Snapshot}, nil
	for _, s := range d.steps {
		var written []snapshot.Column
		if s.sent != nil {
			written = s.sent.columns
		}
		if err := d.apply(ctx, s); err != nil {
			return err
		}
		// An upload that had to be written again may now feed other columns of the same names.
		// The job's filters and files that hold the old ids would take those for null.
		if slices.ContainsFunc(written, d.lacksColumn) && !d.blind() {
			return retriable{d.job.db.redefinition(ctx, from, head)}
		}
	}
	return nil
}

func (d *draft) lacksColumn(c snapshot.Column) bool {
	_, has := d.view().Schema.Index(c.ID)
	return !has
}

// catchUp is rebase where that takes no I/O. Elsewhere it returns manifest.ErrStale.
func (d *draft) catchUp(ctx context.Context, head *manifest.Table) error {
	// An upload that retypes an empty column is written again if a rival has filled it.
	retypes := slices.ContainsFunc(d.steps, func(s *step) bool { return s.sent != nil && len(s.sent.retyped) > 0 })
	if d.current(head) || head != nil && head.Definition == d.base.Definition && d.blind() && !retypes {
		return d.rebase(ctx, head)
	}
	return manifest.ErrStale
}

// version returns the version that committing the draft gives the table.
func (d *draft) version() int64 {
	if len(d.changes) == 0 {
		return d.base.Version
	}
	return d.changes[len(d.changes)-1].Base.Version + 1
}

// note keeps a note for the history, once.
func (d *draft) note(note string) {
	if note != "" && !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
}
