package dml

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/auth"
	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/ingest"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/vec"
	"flightd/scan"
)

// Set is the new value of one column or struct field.
type Set struct {
	Column string
	Value  *expr.Unbound
}

// Update replaces the matching rows with changed copies.
func (svc *Service) Update(ctx context.Context, w txn.Write, set []Set, where *expr.Unbound) (txn.Outcome, error) {
	return svc.RunStatement(ctx, w, auth.Write, func(tt *txn.TableTxn) (*txn.Statement, error) {
		view, err := tt.Existing()
		if err != nil {
			return nil, err
		}
		u, err := bindUpdate(tt.Txn, view, set, where)
		if err != nil {
			return nil, err
		}
		files := slices.Collect(scan.Query{Filter: u.matcher.Filter}.Files(view))
		matches, err := u.matcher.Match(ctx, slices.Values(files))
		if err != nil {
			return nil, err
		}
		record(tt.Txn, view, u.matcher)
		u.addMatches(matches, files)
		return u.statement(tt), nil
	})
}

// update is a rowChange whose uploads are the changed copies of the rows that it removes.
type update struct {
	rowChange
	txn  *txn.Txn
	view *snapshot.Snapshot
	set  assignments
	// named holds the columns that the request names.
	named []column.Field
	// uncopied holds the matching rows that have no copy yet.
	uncopied []*snapshot.File
}

func bindUpdate(t *txn.Txn, view *snapshot.Snapshot, set []Set, where *expr.Unbound) (*update, error) {
	names, bytes := make([]string, len(set)), where.BoundBytes()
	for i, s := range set {
		names[i], bytes = s.Column, bytes+s.Value.BoundBytes()
	}
	targets, err := view.Schema.FindPaths(names)
	if err := cmp.Or(err, t.AdmitWrite(bytes)); err != nil {
		return nil, err
	}
	u := &update{txn: t, view: view, set: make(assignments, len(view.Schema.Columns))}
	for i, target := range targets {
		a, err := bindAssignment(set[i].Value, view.Schema.Fields(), target)
		if err := cmp.Or(target.CheckDistinct(targets[:i]), err); err != nil {
			return nil, err
		}
		at, _ := view.Schema.Index(target.Leaf.Column)
		u.set[at] = append(u.set[at], a)
		u.named = append(append(u.named, view.Schema.Fields()[at]), a.Fields()...)
	}
	filter, err := where.Filter(view.Schema.Fields())
	u.rowChange = rowChange{operation: snapshot.Update, matcher: t.Scanner.Matcher(filter)}
	return u, err
}

func (u *update) addMatches(matches scan.Matches, files []*snapshot.File) {
	for _, file := range files {
		if rows := matches[file.ID]; rows != nil {
			u.uncopied = append(u.uncopied, file.Only(rows))
		}
	}
}

func (u *update) statement(tt *txn.TableTxn) *txn.Statement {
	s := u.checkedStatement(tt, u.view.Properties.ConflictScope).Reporting(&u.removed)
	usualRules, includesConcurrentRows := s.Validate, includesConcurrentRows(tt)
	s.Validate = func(ctx context.Context, other txn.Concurrent) error {
		if err := other.CheckColumns(u.named); err != nil {
			return err
		}
		if err := usualRules(ctx, other); err != nil || !includesConcurrentRows {
			return err
		}
		return u.catchUp(ctx, other)
	}
	s.Apply = func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
		if err := u.copyMatches(ctx); err != nil {
			return snapshot.Edit{}, err
		}
		edit, err := u.apply(ctx, at)
		return edit.AsUpdate(), err
	}
	return s
}

// catchUp takes in the matching rows that a concurrent write added.
// INVARIANT: each matching row of other.After then has one copy, or is in u.uncopied.
func (u *update) catchUp(ctx context.Context, other txn.Concurrent) error {
	if other.ChangesColumns(other.Before) {
		return txn.Retriable(other.Conflict("changed the columns"))
	}
	if removed, err := u.matcher.Match(ctx, slices.Values(other.Removed())); err != nil {
		return err
	} else if len(removed) > 0 {
		return txn.Retriable(other.Conflict("removed rows that this transaction updates"))
	}
	added, err := u.matcher.Match(ctx, slices.Values(other.Added()))
	u.addMatches(added, other.Add)
	return err
}

func (u *update) copyMatches(ctx context.Context) error {
	if len(u.uncopied) == 0 {
		return nil
	}
	fields := u.view.Schema.Fields()
	plain, copied := make([]arrow.Field, len(fields)), map[int32]bool{}
	for i, field := range fields {
		plain[i] = arrow.Field{Name: field.Name, Type: field.Type, Nullable: true}
		copied[field.ID] = u.set[i] == nil
	}
	schema := arrow.NewSchema(plain, nil)
	copies, err := ingest.Write(ctx, u.txn, u.view, vec.Stream{Schema: schema, Each: func(yield func(arrow.RecordBatch) error) error {
		return u.txn.Scanner.Run(ctx, slices.Values(u.uncopied), scan.Query{Fields: fields}, func(b vec.Batch) error {
			return u.set.assign(ctx, u.txn.Memory, b, func(changed vec.Batch) error {
				return yield(array.NewRecordBatch(schema, changed.Columns, int64(changed.Rows)))
			})
		})
	}}, ingest.Options{})
	if err != nil {
		return err
	}
	copies.Copied = copied
	u.uploads, u.uncopied = append(u.uploads, copies), nil
	return nil
}
