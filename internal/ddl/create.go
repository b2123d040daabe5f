// Package ddl holds the statements that change definitions: create, replace, alter and drop.
package ddl

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/maintain"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/vec"
)

// Service runs the statements.
type Service struct {
	*txn.Manager
	Maintain *maintain.Service
}

// Create makes an empty table.
func (svc *Service) Create(ctx context.Context, w txn.Write, table ingest.NewTable, schema *arrow.Schema) (txn.Outcome, error) {
	return svc.RunStatement(ctx, w, auth.Write, func(tt *txn.TableTxn) (*txn.Statement, error) {
		if err := checkMissing(tt.Snapshot()); err != nil {
			return nil, err
		}
		definition, err := table.Define(schema, svc.ColumnIDs(tt.Snapshot()))
		return &txn.Statement{Apply: txn.Constant(snapshot.Edit{Operation: snapshot.Create, Definition: definition})}, err
	})
}

// CreateFrom makes a table with the schema and the rows of a stream, in one commit.
func (svc *Service) CreateFrom(ctx context.Context, w txn.Write, table ingest.NewTable, source vec.Stream) (txn.Outcome, error) {
	return svc.Run(ctx, w, auth.Write, func(c *txn.Call) (txn.Outcome, error) {
		u, err := upload(ctx, c, source, ingest.Options{NewTable: table}, checkMissing)
		if err != nil {
			return txn.Outcome{}, err
		}
		return c.Execute(ctx, func(tt *txn.TableTxn) (*txn.Statement, error) {
			// The statement is not blind, so that it loses to a concurrent write that creates the table first.
			s := &txn.Statement{Apply: func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
				return defining(ctx, u, at)
			}}
			return s.Reporting(&u.Rows), checkMissing(tt.Snapshot())
		})
	})
}

// upload writes a stream's files, if the table passes a check first.
func upload(ctx context.Context, c *txn.Call, source vec.Stream, o ingest.Options, check func(*snapshot.Snapshot) error) (*ingest.Upload, error) {
	var view *snapshot.Snapshot
	if err := c.WithTable(ctx, func(tt *txn.TableTxn) error {
		view = tt.Snapshot()
		return check(view)
	}); err != nil {
		return nil, err
	}
	return ingest.Write(ctx, c.Txn, view, source, o)
}

// defining returns the edit that leaves a table with just an upload's definition and rows.
func defining(ctx context.Context, u *ingest.Upload, at *snapshot.Snapshot) (snapshot.Edit, error) {
	definition, err := u.Fit(ctx, at)
	edit := snapshot.Edit{Operation: snapshot.Create, Definition: definition, Add: u.Files}
	if at.Exists() {
		edit.Operation = snapshot.Replace
	}
	for file := range at.Files() {
		edit.Remove = append(edit.Remove, file.ID)
	}
	return edit, err
}

func checkMissing(table *snapshot.Snapshot) error {
	if table.Exists() {
		return fault.Exists("table %q already exists", table.Name)
	}
	return nil
}

// Drop removes a table with all its versions. Its files go once nothing reads them.
func (svc *Service) Drop(ctx context.Context, w txn.Write) (txn.Outcome, error) {
	resume, err := svc.Maintain.Pause(ctx, w.Table)
	if err != nil {
		return txn.Outcome{}, err
	}
	defer resume()
	outcome, err := svc.RunStatement(ctx, w, auth.Admin, func(tt *txn.TableTxn) (*txn.Statement, error) {
		_, err := tt.Existing()
		return &txn.Statement{Apply: txn.Constant(snapshot.Edit{Operation: snapshot.Drop}), Blind: true, Reset: txn.ResetBy(snapshot.Drop, 0)}, err
	})
	if err == nil {
		svc.Maintain.DeleteObsolete(context.WithoutCancel(ctx))
	}
	return outcome, err
}
