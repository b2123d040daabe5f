package table

import (
	"cmp"
	"context"
	"slices"

	"flightd/internal/snapshot"
	"flightd/layout"
)

// completePurge follows deleted rows into the files of a rival OPTIMIZE that took the purge's
// inputs. The rival copied those that were deleted after it read them.
func (o *optimizer) completePurge(ctx context.Context) error {
	if o.job.explicit {
		o.job.atEnd(o.job.db.pauses.pause(o.Table))
		return o.withDraft(ctx, func(d *draft) error { return d.add(ctx, o.purgeAtCommit(d), nil) })
	}
	for o.overtaken {
		o.overtaken = false
		head, pin, err := o.job.db.pinned(ctx, o.Table)
		if err != nil {
			return err
		}
		o.bins = o.stillToPurge(head.Snapshot)
		pin.Release()
		if err := o.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// purgeAtCommit returns the step that purges again if background work took the inputs, since that
// must not fail the transaction. Background work is paused from the purge on, so the commit's first
// rebase sees all of it. That one holds no commit lock, and later ones reuse its files.
func (o *optimizer) purgeAtCommit(d *draft) *step {
	overtaken := false
	var rewrites []*step
	guard := func(ctx context.Context, r rival) error {
		overtaken = overtaken || r.Background
		for _, s := range rewrites {
			if err := s.guard(ctx, r); err != nil {
				return err
			}
		}
		return nil
	}
	return &step{guard: guard, apply: func(ctx context.Context, at *snapshot.Snapshot) (all snapshot.Edit, _ error) {
		if overtaken {
			for _, bin := range o.stillToPurge(at) {
				r, err := o.rewrite(ctx, d, bin, func(int64) {})
				if err != nil {
					return all, err
				}
				rewrites = append(rewrites, r.step())
			}
			overtaken = false
		}
		for _, s := range rewrites {
			edit, err := s.apply(ctx, at)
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
