package query

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/conform/present"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/scan"
)

const (
	// subqueryShare is the part of the server's memory that the rows of a statement's subqueries may take.
	subqueryShare = 8
	// subqueryRowBytes is about what a value takes once it is in a filter's set, beside its own bytes.
	subqueryRowBytes = 96
)

// Plan is a planned SELECT, which can be run once.
type Plan struct {
	Rows
	planner   *Planner
	presenter *present.Presenter
	// scan is nil if the rows come from no table.
	scan *Scan
}

// Plan plans a SELECT. Targets, if any, are the columns that it fills. Computed values are then converted to them.
func (p *Planner) Plan(q *Select, targets []column.Field) (*Plan, error) {
	r, err := p.plan(q)
	if err != nil {
		return nil, err
	}
	p.opened, p.summarizes = nil, false
	outputs, source := p.newProjection(r), r.source.Schema()
	columns, renamed := make([]snapshot.Column, len(r.outputs)), false
	for i, o := range r.outputs {
		var target column.Field
		if o.computed && i < len(targets) {
			target = targets[i]
		}
		if _, err := outputs.add(o.tree, target); err != nil {
			return nil, err
		}
		columns[i].Field = arrow.Field{Type: outputs.columns[i].typ, Nullable: true}
		if isReference(o.tree) && target.Type == nil {
			columns[i] = source.Columns[o.tree.Index]
		} else if stored, ok := outputs.stored(i); ok && !o.computed && len(stored.Path) > 0 {
			at, _ := source.Index(stored.Leaf.Column)
			columns[i] = present.FieldAsColumn(source.Columns[at].Field, stored)
		}
		if columns[i].Field = vec.DeclareUUIDs(columns[i].Field); castsToJSON(o.tree) && target.Type == nil {
			columns[i].Field = vec.WithExtension(columns[i].Field, vec.JSONExtension)
		}
		columns[i].Field.Name, renamed = o.name, renamed || columns[i].Field.Name != o.name || columns[i].ID == 0
	}
	if renamed || len(columns) > len(outputs.reads.fields) {
		source = &snapshot.Schema{} // The table's metadata, such as that of pandas, describes only its own columns.
	}
	rows, err := p.open(r, outputs.reads.fields, nil)
	return &Plan{outputs.of(rows), p, present.New(columns, source), p.opened}, err
}

func castsToJSON(n *syntax.Node) bool {
	return (n.Kind == syntax.Cast || n.Kind == syntax.TryCast) && value.NamesJSON(n.Text)
}

// Schema returns the schema of the result.
func (p *Plan) Schema() *arrow.Schema { return p.presenter.Schema() }

// Version returns the version of the table that the rows come from, or 0.
func (p *Plan) Version() int64 {
	if p.scan == nil {
		return 0
	}
	return p.scan.Version()
}

// Stream returns the result, which is computed when it is read.
func (p *Plan) Stream(ctx context.Context) vec.Stream {
	return vec.Stream{Schema: p.Schema(), Each: func(yield func(arrow.RecordBatch) error) error {
		return p.planner.svc.send(ctx, p.scan, p.Each, p.presenter, yield)
	}}
}

// run passes the plain rows to emit, for the server's own use.
func (p *Plan) run(ctx context.Context, emit func(vec.Batch) error) error {
	defer p.planner.svc.track(ctx, p.scan).end()
	return p.Each(ctx, emit)
}

// Explain says how much of its table the SELECT reads. One that groups or sorts is run to find out.
func (p *Plan) Explain(ctx context.Context) (scan.Explanation, error) {
	if p.scan == nil {
		return scan.Explanation{}, fault.Invalid("EXPLAIN needs a SELECT with a FROM that names a table")
	} else if !p.scan.summarizes {
		return p.planner.svc.Scanner.Explain(ctx, p.scan.Snapshot, p.scan.Query)
	}
	err := p.run(ctx, func(vec.Batch) error { return nil })
	return p.scan.Query.RowCounts.Explain(p.scan.Snapshot), err
}

// AddSubquery runs the statement's next subquery, and keeps its rows for the expressions that hold it. After IN it
// keeps the distinct rows, and otherwise just enough to tell if there are several.
func (p *Planner) AddSubquery(ctx context.Context, q *Select, afterIn, typesOnly bool) error {
	all := &Select{Items: []Item{{Tree: &syntax.Node{Kind: syntax.Star}}}, From: &From{Query: q}, Distinct: afterIn}
	if typesOnly {
		all.Limit = new(int64)
	} else if !afterIn {
		all.Limit = new(int64(2))
	}
	p.inSubquery = true
	plan, err := p.Plan(all, nil)
	if p.inSubquery = false; err != nil {
		return err
	}
	if p.subqueryMemory == nil {
		p.subqueryMemory = p.svc.Memory.Calls.Reserve(ctx, budget.Keys)
		p.cleanups = append(p.cleanups, p.subqueryMemory.Release)
	}
	parts := []vec.Batch{plan.presenter.Empty()}
	var bytes int64
	err = plan.run(ctx, func(b vec.Batch) error {
		parts, bytes = append(parts, b), bytes+2*b.Bytes()+int64(b.Rows*len(b.Columns))*subqueryRowBytes
		if most := p.svc.Memory.Total() / subqueryShare; p.subqueryMemory.Held()+bytes > most {
			return fault.Exhausted("the rows of a statement's subqueries may take %s, 1/%d of the server's --memory; "+
				"select fewer, or use MERGE or a join in DuckDB", humanize.IBytes(uint64(most)), subqueryShare)
		}
		return nil
	})
	if err != nil {
		return err
	}
	p.Statement.Subqueries = append(p.Statement.Subqueries, vec.ConcatBatches(parts))
	return p.subqueryMemory.Grow(ctx, bytes)
}
