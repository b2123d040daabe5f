package txn

import (
	"context"
	"errors"
	"slices"

	"flightd/internal/changes"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// validate runs the checks on every edit after base, up to a version.
//
// Expired rows fail nobody. A single statement starts over after their deletion, and an explicit transaction commits
// as if it had come before. For that one the rows still exist, so a later write that would have changed them counts
// as having done so. Say it updates row 1, which then expires, and a user's delete of row 1 finds nothing: without a
// conflict, the update would bring the row back.
func (tt *TableTxn) validate(ctx context.Context, to int64) error {
	if !tt.Txn.Explicit() || len(tt.checks) == 0 {
		return tt.Txn.Validate(ctx, tt.base, to, tt.checks...)
	}
	var checked int64 // A version may have several edits, and has one list of write sets.
	return changes.Between(tt.Txn.Manifest, tt.base, to, func(change changes.Change) error {
		if change.Expires() {
			tt.expired = append(tt.expired, change)
			return nil
		}
		if err := (Concurrent{change}).run(ctx, tt.checks); err != nil || !change.Operation.RemovesRows() || change.Version == checked {
			return err
		}
		checked = change.Version
		for _, set := range tt.Txn.recentWrites.get(commitKey{change.Before.Table, change.Version}) {
			for _, expired := range tt.expired {
				expired.Background, expired.Version, expired.Operation = false, change.Version, change.Operation
				if err := tt.checkExpired(ctx, expired, set); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// checkExpired runs the checks on the part of a delete that is in a write set.
func (tt *TableTxn) checkExpired(ctx context.Context, expired changes.Change, set WriteSet) error {
	files := slices.DeleteFunc(expired.Removed(), func(f *snapshot.File) bool {
		return set.Partitions != nil && !set.Partitions[f.Partition]
	})
	matches, err := tt.Txn.Scanner.Matcher(set.Filter).Match(ctx, slices.Values(files))
	switch {
	case errors.Is(err, fault.ErrInvalid): // The filter fails on some row, so all count.
	case err != nil || len(matches) == 0:
		return err
	default:
		expired.Remove, expired.Delete = nil, matches
	}
	return Concurrent{expired}.run(ctx, tt.checks)
}
