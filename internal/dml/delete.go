package dml

import (
	"cmp"
	"context"
	"sync"

	"flightd/internal/auth"
	"flightd/internal/expr"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
)

// Delete removes the matching rows.
func (svc *Service) Delete(ctx context.Context, w txn.Write, where *expr.Unbound) (txn.Outcome, error) {
	return svc.RunStatement(ctx, w, auth.Write, func(tt *txn.TableTxn) (*txn.Statement, error) {
		view, err := tt.Existing()
		if err := cmp.Or(err, tt.Txn.AdmitWrite(where.BoundBytes())); err != nil {
			return nil, err
		}
		filter, err := where.Filter(view.Schema.Fields())
		if err != nil {
			return nil, err
		}
		change := &rowChange{operation: snapshot.Delete, matcher: svc.Scanner.Matcher(filter)}
		s := change.checkedStatement(tt, view.Properties.ConflictScope).Reporting(&change.removed)
		recordOnce := sync.OnceFunc(func() { record(tt.Txn, view, change.matcher) })
		s.Apply = func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
			defer recordOnce()
			return change.apply(ctx, at)
		}
		return s, nil
	})
}

// Truncate removes all rows.
func (svc *Service) Truncate(ctx context.Context, w txn.Write) (txn.Outcome, error) {
	return svc.RunStatement(ctx, w, auth.Write, func(tt *txn.TableTxn) (*txn.Statement, error) {
		change, s := replaceAll(snapshot.Truncate)
		_, err := tt.Existing()
		return s.Reporting(&change.removed), err
	})
}
