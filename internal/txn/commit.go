package txn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"flightd/internal/commitlog"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

// maxLostRaces is how often a transaction loses the race to commit before it takes its tables'
// commit locks alone.
const maxLostRaces = 2

// commit is the one retry loop. It stores the work on all tables, or on none. It calls receipts once
// the new versions are known. For a single statement, restart plans it again at the latest version.
func (t *Txn) commit(ctx context.Context, receipts func() []manifest.Receipt, restart func() error) error {
	names, locked := t.lockNames(), false
	for lost := 0; ; lost++ {
		if lost == maxLostRaces {
			unlock, err := t.commitLocks.lock(ctx, names, exclusive, t.unloadAll)
			if err != nil {
				return err
			}
			defer unlock()
			locked = true
		}
		var err error
		heads := t.Manifest.Catalog()
		for i := 0; i < len(t.tables) && err == nil; i++ {
			tt := t.tables[i]
			if err = tt.rebase(ctx, heads.Table(tt.base.Name)); err == nil {
				tt.writes, err = tt.collectWrites(ctx)
			}
		}
		if err == nil {
			err = t.propose(ctx, names, locked, receipts)
		}
		if restart != nil && errors.As(err, new(retriable)) {
			if err := restart(); err != nil {
				return err
			}
		} else if !errors.Is(err, manifest.ErrStale) {
			return err
		}
		t.Metrics.Retries.Inc()
	}
}

// lockNames returns, in order, the folded names of the commit locks that the transaction needs.
func (t *Txn) lockNames() []string {
	names := make([]string, len(t.tables))
	for i, tt := range t.tables {
		names[i] = manifest.Fold(tt.base.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isAt reports whether head, which is nil for a missing table, is the version that the statements apply to.
func (tt *TableTxn) isAt(head *manifest.Table) bool {
	if head == nil || tt.vacated {
		return !tt.base.Exists()
	}
	// A version's number would not do: base may come from a write of the manifest that failed.
	return head.Snapshot == tt.base
}

func (tt *TableTxn) blind() bool {
	return len(tt.checks) == 0 && !slices.ContainsFunc(tt.statements, func(s *Statement) bool { return !s.Blind })
}

// rebase validates the statements up to head and applies them to it, or returns the conflict.
func (tt *TableTxn) rebase(ctx context.Context, head *manifest.Table) error {
	switch {
	case tt.isAt(head):
		return nil
	case tt.base.Exists() && (head == nil || head.Table != tt.base.Table):
		return tt.lostName(ctx)
	case !tt.base.Exists() && !tt.blind():
		return Retriable(tt.nameTaken(head))
	}
	if err := tt.validate(ctx, head.Version); err != nil {
		return err
	}
	from := tt.base
	tt.base, tt.snapshots, tt.changes = head.Snapshot, []*snapshot.Snapshot{head.Snapshot}, nil
	for _, s := range tt.statements {
		var written []snapshot.Column
		if s.Upload != nil {
			written = s.Upload.Columns()
		}
		if err := tt.apply(ctx, s); err != nil {
			return err
		}
		// An upload that had to be written again may now feed other columns of the same names. The
		// transaction's filters and other files hold the old ids, and would take those columns for null.
		if slices.ContainsFunc(written, tt.lacksColumn) && !tt.blind() {
			const did = "added or replaced a column that this transaction writes"
			first := tt.Txn.Validate(ctx, from, head.Version, func(_ context.Context, c Concurrent) error {
				if c.Definition == nil {
					return nil
				}
				return c.Conflict(did)
			})
			return Retriable(cmp.Or(first, conflict(head.Name, head.Changed, did)))
		}
	}
	return nil
}

func (tt *TableTxn) lacksColumn(c snapshot.Column) bool {
	_, has := tt.Snapshot().Schema.Index(c.ID)
	return !has
}

// rebaseInQueue is rebase where that takes no I/O. Elsewhere it returns manifest.ErrStale.
func (tt *TableTxn) rebaseInQueue(ctx context.Context, head *manifest.Table) error {
	// An upload that retypes an empty column is written again if a concurrent one has filled it.
	retypes := slices.ContainsFunc(tt.statements, func(s *Statement) bool { return s.Upload != nil && s.Upload.Retypes() })
	if tt.isAt(head) || head != nil && head.Definition == tt.base.Definition && tt.blind() && !retypes {
		return tt.rebase(ctx, head)
	}
	return manifest.ErrStale
}

// propose gives the edits to the manifest. It returns manifest.ErrStale if another commit came first.
func (t *Txn) propose(ctx context.Context, names []string, locked bool, receipts func() []manifest.Receipt) error {
	if !locked {
		unlock, err := t.commitLocks.lock(ctx, names, shared, t.unloadAll)
		if err != nil {
			return err
		}
		defer unlock()
	}
	changes := slices.ContainsFunc(t.tables, func(tt *TableTxn) bool { return len(tt.changes) > 0 })
	if err := t.MayWrite(); err != nil && changes {
		return err
	}
	var proposal manifest.Proposal
	err := t.Manifest.Commit(func(heads manifest.Catalog) (manifest.Proposal, error) {
		if changes && t.Manifest.Position().Epoch != t.epoch {
			return proposal, commitlog.ErrNotPrimary
		}
		for _, tt := range t.tables {
			if err := tt.rebaseInQueue(ctx, heads.Table(tt.base.Name)); err != nil {
				return proposal, err
			}
			tt.publishWrites()
			for _, change := range tt.changes {
				change.Note = strings.Join(tt.notes, "; ")
				proposal.Changes = append(proposal.Changes, change)
			}
		}
		proposal.Receipts = receipts()
		return proposal, ctx.Err()
	})
	if err == nil || errors.Is(err, manifest.ErrUncertain) {
		for _, change := range proposal.Changes {
			t.handOver(change)
			if err == nil {
				t.count(change)
			}
		}
	}
	return err
}

// handOver gives up the files of a change that is, or may be, committed.
func (t *Txn) handOver(change manifest.TableCommit) {
	t.ownedMu.Lock()
	defer t.ownedMu.Unlock()
	for _, edit := range change.Edits {
		for _, file := range edit.Add {
			delete(t.uncommitted, file.Path())
		}
		for _, id := range edit.Remove {
			if file := change.Base.File(id); file != nil {
				t.Scanner.Evict(file)
				t.Workload.Evict(file)
			}
		}
	}
}

func (t *Txn) count(change manifest.TableCommit) {
	t.Metrics.Commits.Inc()
	for _, edit := range change.Edits {
		var added snapshot.Totals
		for _, file := range edit.Add {
			added.Count(file, 1)
		}
		if added.Files > 0 {
			t.Metrics.AddedBytes.WithLabelValues(string(edit.Operation)).Add(float64(added.Bytes))
			t.Metrics.AddedRows.WithLabelValues(string(edit.Operation)).Add(float64(added.LiveRows))
		}
	}
}
