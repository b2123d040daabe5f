package dml

import (
	"context"

	"flightd/internal/auth"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
)

// Restore commits a version with the rows, columns and keys of an earlier one. Properties stay.
func (svc *Service) Restore(ctx context.Context, w txn.Write, version int64) (txn.Outcome, error) {
	return svc.RunStatement(ctx, w, auth.Admin, func(tt *txn.TableTxn) (*txn.Statement, error) {
		target, err := tt.At(version)
		if err != nil {
			return nil, err
		}
		return &txn.Statement{Reset: txn.ResetBy(snapshot.Restore, target.Version), Apply: func(_ context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
			edit := restoring(at, target)
			return edit, edit.Definition.CheckLayout()
		}}, nil
	})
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
