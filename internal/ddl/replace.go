package ddl

import (
	"context"

	"flightd/internal/auth"
	"flightd/internal/ingest"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/vec"
)

// Replace is CreateFrom for a table that may exist. That one keeps its versions, and gets the new
// definition and rows as the next.
func (svc *Service) Replace(ctx context.Context, w txn.Write, table ingest.NewTable, source vec.Stream) (txn.Outcome, error) {
	// Creating a table takes the right to write. Replacing one changes its columns, which takes an admin.
	mayReplace := func(at *snapshot.Snapshot) (err error) {
		if at.Exists() {
			_, err = auth.Require(ctx, auth.Admin, w.Table)
		}
		return err
	}
	return svc.Run(ctx, w, auth.Write, func(c *txn.Call) (txn.Outcome, error) {
		u, err := upload(ctx, c, source, ingest.Options{NewTable: table, ReplaceSchema: true, Redefine: true}, mayReplace)
		if err != nil {
			return txn.Outcome{}, err
		}
		apply := func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
			if err := mayReplace(at); err != nil {
				return snapshot.Edit{}, err
			}
			return defining(ctx, u, at)
		}
		return c.Execute(ctx, func(*txn.TableTxn) (*txn.Statement, error) {
			s := &txn.Statement{Apply: apply, Blind: true, Upload: u, Reset: txn.ResetBy(snapshot.Replace, 0)}
			return s.Reporting(&u.Rows), nil
		})
	})
}
