// Package feed reads the rows that changed between two versions of a table, and follows later commits.
// docs/changes.md describes it.
package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"flightd/internal/changes"
	"flightd/internal/fault"
	"flightd/internal/query"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/vec"
)

// Range picks the commits after one version of a table, up to and with the one that At picks.
type Range struct {
	query.At
	// After is 0 for every change since the table was created. With InitialScan, nil means the last version.
	After *int64
	// InitialScan starts with the rows of version After, as inserts.
	InitialScan bool
	// TableID, if set, refuses another table that has taken the name, whose versions mean something else.
	TableID snapshot.TableID
}

// Source is the changes in a Range. It is a query.Source. Its files stay for as long as its transaction.
type Source struct {
	svc *query.Service
	// from and last are the versions at both ends. With initialScan, the rows of from come first.
	from, last  *snapshot.Snapshot
	initialScan bool
	rows        int64
	schema      *snapshot.Schema
}

// NewSource finds the changes in a range, and reads none of them. It sees only what was committed when the
// transaction began, and the transaction depends on no rows for it.
func NewSource(svc *query.Service, t *txn.Txn, r Range) (*Source, error) {
	s := &Source{svc: svc}
	var last int64
	if err := t.WithTable(r.Table, func(tt *txn.TableTxn) (err error) {
		if last, err = r.last(tt); err == nil {
			s.from, s.initialScan, err = r.first(tt, last)
		}
		return err
	}); err != nil {
		return nil, err
	}
	if s.last = s.from; s.initialScan {
		s.rows = s.from.Totals.LiveRows
	}
	var replaced []replacedSchema
	err := changes.Commits(t.Manifest, s.from, last, func(c changes.Commit) error {
		s.last, s.rows = c.After, s.rows+c.Net().Rows()
		for _, change := range c.Changes {
			replaced = appendReplaced(replaced, change)
		}
		return nil
	})
	s.schema = feedSchema(s.last.Schema, replaced)
	return s, err
}

func (r Range) last(tt *txn.TableTxn) (int64, error) {
	view, err := tt.Existing()
	if err != nil {
		return 0, err
	} else if r.TableID != 0 && r.TableID != view.Table {
		return 0, fault.NotFound("table %q is no longer the table that these changes are of: it was dropped, renamed or replaced", r.Table)
	} else if r.AsOf != nil {
		return tt.VersionAsOf(*r.AsOf)
	}
	head := tt.Snapshots()[0].Version
	if r.Version == nil {
		return head, nil
	} else if *r.Version < 1 || *r.Version > head {
		return 0, fault.NotFound("table %q has no version %d: its latest is %d", r.Table, *r.Version, head)
	}
	return *r.Version, nil
}

func (r Range) first(tt *txn.TableTxn, last int64) (from *snapshot.Snapshot, initialScan bool, err error) {
	after := *cmp.Or(r.After, &last)
	if after < 0 {
		return nil, false, fault.Invalid("versions count from 1, so there are no changes after version %d; 0 gives all", after)
	}
	// The edits of the first commit may be forgotten while version 1 is not. All that it did was insert its rows.
	from, err = tt.At(max(after, 1))
	if errors.Is(err, fault.ErrNotFound) {
		return nil, false, fmt.Errorf("the changes after version %d cannot be read: %w", after, err)
	} else if after > last {
		return nil, false, fault.Invalid("the changes would start after version %d and end before that, at %d", after, last)
	}
	return from, r.InitialScan || after == 0, err
}

// Schema returns the table's columns, and then the feed's own.
func (s *Source) Schema() *snapshot.Schema { return s.schema }

// Last returns the version at the end of the range.
func (s *Source) Last() *snapshot.Snapshot { return s.last }

// Open plans a read of the changes.
func (s *Source) Open(read query.Read) (query.Rows, error) {
	r, err := s.newReader(read.Fields, read.Where)
	if err != nil {
		return query.Rows{}, err
	}
	return query.Rows{Count: r.count, Each: func(ctx context.Context, emit func(vec.Batch) error) error {
		defer s.svc.CountScan(&r.query)()
		err := s.each(func(version *snapshot.Snapshot, net changes.Net) error {
			if err := cmp.Or(r.enqueue(version, net), ctx.Err()); err != nil || !r.full() {
				return err
			}
			return r.read(ctx, emit)
		})
		if err != nil {
			return err
		}
		return r.read(ctx, emit)
	}}.Slice(0, read.Limit), nil
}

// each visits the versions in order, each with its changes.
func (s *Source) each(visit func(*snapshot.Snapshot, changes.Net) error) error {
	if s.initialScan {
		if err := visit(s.from, changes.Net{changes.Insert: slices.Collect(s.from.Files())}); err != nil {
			return err
		}
	}
	return changes.Commits(s.svc.Manifest, s.from, s.last.Version, func(c changes.Commit) error { return visit(c.After, c.Net()) })
}
