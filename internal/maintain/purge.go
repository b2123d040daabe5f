package maintain

import (
	"cmp"
	"context"
	"slices"

	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/layout"
)

// completePurge purges again if a concurrent OPTIMIZE replaced some of the purge's inputs. Rows that were
// deleted after that OPTIMIZE read them are still in its new files, marked as deleted.
func (o *optimizer) completePurge(ctx context.Context) error {
	if o.Txn.Explicit() {
		o.Txn.AtEnd(o.svc.pauses.pause(o.Table))
		return o.WithTable(ctx, func(tt *txn.TableTxn) error { return tt.Add(ctx, o.purgeAtCommit(tt)) })
	}
	for o.inputReplaced {
		o.inputReplaced = false
		head, release, err := o.svc.Head(ctx, o.Table)
		if err != nil {
			return err
		}
		o.bins = o.stillToPurge(head.Snapshot)
		release()
		if err := o.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// purgeAtCommit returns the statement that purges again if background work took the inputs, since that
// must not fail the transaction. Background work is paused from the purge on, so the commit's first
// rebase sees all of it and does the rewriting, without the commit lock. Later rebases reuse those files.
func (o *optimizer) purgeAtCommit(tt *txn.TableTxn) *txn.Statement {
	inputReplaced := false
	var rewrites []*txn.Statement
	validate := func(ctx context.Context, other txn.Concurrent) error {
		inputReplaced = inputReplaced || other.Background
		for _, s := range rewrites {
			if err := s.Validate(ctx, other); err != nil {
				return err
			}
		}
		return nil
	}
	return &txn.Statement{Validate: validate, Apply: func(ctx context.Context, at *snapshot.Snapshot) (all snapshot.Edit, _ error) {
		if inputReplaced {
			for _, bin := range o.stillToPurge(at) {
				r, err := o.rewrite(ctx, tt, bin, func(int64) {})
				if err != nil {
					return all, err
				}
				rewrites = append(rewrites, r.statement())
			}
			inputReplaced = false
		}
		for _, s := range rewrites {
			edit, err := s.Apply(ctx, at)
			if err != nil {
				return all, err
			}
			all.Operation = cmp.Or(all.Operation, edit.Operation)
			all.Add, all.Remove = append(all.Add, edit.Add...), append(all.Remove, edit.Remove...)
		}
		return all, nil
	}}
}

// stillToPurge plans the request on a later snapshot, and keeps the bins that still need a purge.
func (o *optimizer) stillToPurge(at *snapshot.Snapshot) []layout.Bin {
	request := o.asked
	request.Full = false
	if request.Where != nil && at.Schema != o.view.Schema {
		request.Where = nil // It is bound to the old columns.
	}
	needsPurge := at.Schema.NeedsPurge()
	return slices.DeleteFunc(layout.Pick(at, request).Bins, func(bin layout.Bin) bool { return !slices.ContainsFunc(bin.Files, needsPurge) })
}
