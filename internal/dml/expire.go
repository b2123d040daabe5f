package dml

import (
	"cmp"
	"context"
	"errors"
	"time"

	"flightd/internal/auth"
	"flightd/internal/expire"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
)

var errNothingExpired = errors.New("no row has expired")

// Expire deletes the rows that match a table's expire_where, and counts them. With none, it commits nothing.
func (svc *Service) Expire(ctx context.Context, table string) (rows int64, err error) {
	outcome, err := svc.RunStatement(ctx, txn.Write{Table: table, Note: "expire_where"}, auth.Write, func(tt *txn.TableTxn) (*txn.Statement, error) {
		view, err := tt.Existing()
		if err != nil || view.Properties.ExpireWhere == "" {
			return nil, cmp.Or(err, errNothingExpired)
		}
		filter, err := expire.Filter(view.Definition, time.Now())
		if err != nil {
			return nil, err
		}
		change := &rowChange{operation: snapshot.Delete, matcher: svc.Scanner.Matcher(filter)}
		s := &txn.Statement{Validate: keepsExpiry(change), Apply: func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
			edit, err := change.apply(ctx, at)
			if edit.Background = true; change.removed == 0 {
				err = cmp.Or(err, errNothingExpired)
			}
			return edit, err
		}}
		return s.Reporting(&change.removed), nil
	})
	if errors.Is(err, errNothingExpired) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return *outcome.Rows, nil
}

// keepsExpiry returns the check that the filter still stands. So once a user has been told that expire_where is
// unset, no more rows go.
func keepsExpiry(change *rowChange) txn.Check {
	return func(_ context.Context, other txn.Concurrent) error {
		if other.After.Properties.ExpireWhere != other.Before.Properties.ExpireWhere || other.ChangesColumns(other.Before) {
			return other.Conflict("changed the columns or expire_where")
		}
		return other.CheckColumns(change.matcher.Filter.Fields())
	}
}
