package table

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/scan"
)

// UpdateRequest is the body of update. Its params fill the marks of Set, in order, then of Where.
type UpdateRequest struct {
	DeleteRequest
	Set Pairs `json:"set"`
}

// Update replaces the matching rows with changed copies.
func (db *DB) Update(ctx context.Context, r UpdateRequest) (Outcome, error) {
	if err := r.check(); err != nil {
		return Outcome{}, err
	}
	if len(r.Set) == 0 {
		return Outcome{}, fault.Invalid(`"set" is required: an object from column names to SQL expressions`)
	}
	return db.performStep(ctx, r.Write, snapshot.Update, r, func(d *draft) (*step, error) {
		view, err := d.existing()
		if err != nil {
			return nil, err
		}
		u, err := bindUpdate(d.job, view, r)
		if err != nil {
			return nil, err
		}
		files := slices.Collect(scan.Query{Filter: u.matcher.Filter}.Files(view))
		matches, err := u.matcher.Match(ctx, slices.Values(files))
		if err != nil {
			return nil, err
		}
		u.owe(matches, files)
		return u.step(d), nil
	})
}

// update is a rowChange whose uploads are the changed copies of the rows that it removes.
type update struct {
	rowChange
	job  *job
	view *snapshot.Snapshot
	// set holds the assignments by column id, and named the columns that the request names.
	set   map[int32]*assignment
	named []expr.Field
	// owed holds the matching rows that have no copy yet.
	owed []*snapshot.File
}

func bindUpdate(j *job, view *snapshot.Snapshot, r UpdateRequest) (*update, error) {
	targets, err := findColumns(view.Schema, r.Set.names())
	if err != nil {
		return nil, err
	}
	u := &update{job: j, view: view, set: map[int32]*assignment{}, named: plainFields(targets)}
	params, unmeasured := expr.NewParams(r.Params), r.Params
	for i, target := range targets {
		bound, err := expr.ParseAssignment(r.Set[i].Text, params, view.Schema.Fields(), target.Plain())
		if err != nil {
			return nil, err
		}
		tree, _ := syntax.Parse(r.Set[i].Text) // It has just been parsed.
		// The inputs hold each column once, so only a column that is named again adds a copy.
		a := &assignment{Assignment: bound, copies: int64(1 - len(bound.Fields()))}
		unmeasured = a.measure(tree, unmeasured)
		u.set[target.ID], u.named = a, append(u.named, a.Fields()...)
	}
	filter, err := expr.ParseFilterWith(r.Where, params, view.Schema.Fields())
	if err != nil {
		return nil, err
	}
	u.rowChange = rowChange{operation: snapshot.Update, matcher: j.db.scanner.Matcher(filter)}
	return u, params.Done()
}

func (u *update) owe(matches scan.Matches, files []*snapshot.File) {
	for _, file := range files {
		if rows := matches[file.ID]; rows != nil {
			u.owed = append(u.owed, only(file, rows))
		}
	}
}

func (u *update) step(d *draft) *step {
	s := u.guardedStep(d, u.view.Properties.ConflictScope).reporting(&u.removed)
	usualRules, catchesUp := s.guard, d.catchesUp()
	s.guard = func(ctx context.Context, r rival) error {
		if err := r.keepsColumns(u.named); err != nil {
			return err
		}
		if err := usualRules(ctx, r); err != nil || !catchesUp {
			return err
		}
		return u.catchUp(ctx, r)
	}
	s.apply = func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
		if err := u.copyOwed(ctx); err != nil {
			return snapshot.Edit{}, err
		}
		return u.apply(ctx, at)
	}
	return s
}

// catchUp takes in the matching rows that a rival added.
// INVARIANT: each matching row of r.after then has one copy, or is owed one.
func (u *update) catchUp(ctx context.Context, r rival) error {
	if r.ChangesColumns(r.before) {
		return retriable{r.conflict("changed the columns")}
	}
	if removed, err := r.removed(ctx, u.matcher); err != nil {
		return err
	} else if len(removed) > 0 {
		return retriable{r.conflict("removed rows that this job updates")}
	}
	added, err := r.added(ctx, u.matcher)
	u.owe(added, r.Add)
	return err
}

func (u *update) copyOwed(ctx context.Context) error {
	if len(u.owed) == 0 {
		return nil
	}
	fields := u.view.Schema.Fields()
	plain, carried := make([]arrow.Field, len(fields)), map[int32]bool{}
	for i, field := range fields {
		plain[i] = arrow.Field{Name: field.Name, Type: field.Type, Nullable: true}
		carried[field.ID] = u.set[field.ID] == nil
	}
	schema := arrow.NewSchema(plain, nil)
	copies, err := u.job.upload(ctx, u.view, Source{schema, func(yield func(arrow.RecordBatch) error) error {
		return u.job.db.scanner.Run(ctx, slices.Values(u.owed), scan.Query{Fields: fields}, func(b vec.Batch) error {
			return u.assign(ctx, b, func(changed vec.Batch) error {
				return yield(array.NewRecordBatch(schema, changed.Columns, int64(changed.Rows)))
			})
		})
	}}, evolution{})
	if err != nil {
		return err
	}
	copies.carried = carried
	u.uploads, u.owed = append(u.uploads, copies), nil
	return nil
}
