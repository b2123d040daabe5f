package table

import (
	"context"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// RestoreRequest is the body of restore.
type RestoreRequest struct {
	Write
	Version *int64 `json:"version"`
}

// Restore commits a version with the rows, columns and keys of an earlier one. Properties stay.
func (db *DB) Restore(ctx context.Context, r RestoreRequest) (Outcome, error) {
	if r.Version == nil {
		return Outcome{}, fault.Invalid(`"version" is required: history lists the versions to go back to`)
	}
	return db.performStep(ctx, r.Write, snapshot.Restore, r, func(d *draft) (*step, error) {
		target, err := d.at(*r.Version)
		if err != nil {
			return nil, err
		}
		return &step{reset: resetBy(snapshot.Restore, target.Version), apply: func(_ context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
			return restoring(at, target), nil
		}}, nil
	})
}

// at returns a committed version of the draft's table, pinned for as long as the job.
func (d *draft) at(version int64) (*snapshot.Snapshot, error) {
	view, err := d.existing()
	if err != nil {
		return nil, err
	}
	if d.start == nil || d.start.Table != view.Table {
		return nil, fault.NotFound("table %q has no version %d: this transaction created it", view.Name, version)
	}
	old, pin, err := d.job.db.manifest.At(d.start, version)
	if err == nil {
		d.job.atEnd(pin.Release)
	}
	return old, err
}

func restoring(at, target *snapshot.Snapshot) snapshot.Edit {
	definition := *target.Definition
	definition.Properties = at.Properties
	edit := snapshot.Edit{Operation: snapshot.Restore, Definition: &definition}
	same := func(a, b *snapshot.File) bool {
		return b != nil && a.DeletedRows() == b.DeletedRows() && (a.Deleted == nil || a.Deleted.Equals(b.Deleted))
	}
	for file := range at.Files() {
		if !same(file, target.File(file.ID)) {
			edit.Remove = append(edit.Remove, file.ID)
		}
	}
	for file := range target.Files() {
		if !same(file, at.File(file.ID)) {
			edit.Add = append(edit.Add, file)
		}
	}
	return edit
}
