// Package ddl holds the statements that change definitions: create, alter and drop.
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
		var blank *snapshot.Snapshot
		if err := c.WithTable(ctx, func(tt *txn.TableTxn) error {
			blank = tt.Snapshot()
			return checkMissing(blank)
		}); err != nil {
			return txn.Outcome{}, err
		}
		u, err := ingest.Write(ctx, c.Txn, blank, source, ingest.Options{NewTable: table})
		if err != nil {
			return txn.Outcome{}, err
		}
		return c.Execute(ctx, func(tt *txn.TableTxn) (*txn.Statement, error) {
			// The statement is not blind, so that it loses to a concurrent write that creates the table first.
			s := &txn.Statement{Apply: func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
				definition, err := u.Fit(ctx, at)
				return snapshot.Edit{Operation: snapshot.Create, Definition: definition, Add: u.Files}, err
			}}
			return s.Reporting(&u.Rows), checkMissing(tt.Snapshot())
		})
	})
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
