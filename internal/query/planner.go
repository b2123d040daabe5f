package query

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/txn"
)

// A statement can name the same work many times, through aliases and WITH. These limits keep planning short.
const (
	maxOutputs = 1 << 16
	// maxGroupColumns is for the keys and the aggregates of one grouping, and for the keys of one sort.
	maxGroupColumns = 4096
	// maxCopiedNodes is for all that aliases and subqueries in FROM stand for.
	maxCopiedNodes = 1 << 20
)

// Planner plans the SELECTs of one statement, which all see the same snapshot of each table. The files of
// those snapshots stay until Close. It is for one goroutine.
type Planner struct {
	// Statement has the text, the parameters and the time of every tree, and the rows of the subqueries so far.
	Statement expr.Unbound
	// ReadAll turns off skipping and answers from statistics. The rows are the same.
	ReadAll bool
	// Dry says that the client gets no rows, so a transaction depends on none.
	Dry bool

	svc            *Service
	txn            *txn.Txn
	cleanups       []func()
	copiedNodes    int
	subqueryMemory *budget.Reservation
	inSubquery     bool
	// While Plan opens a SELECT's sources, from the last step to the table, summarizes says that some step groups
	// or sorts. opened is the table's scan.
	opened     *Scan
	summarizes bool
}

// NewPlanner returns a planner for a statement that reads these tables, in a transaction or in none.
func (svc *Service) NewPlanner(ctx context.Context, transaction string, tables []string) (*Planner, error) {
	p := &Planner{svc: svc}
	if len(tables) == 0 {
		return p, nil
	}
	t, release, err := svc.Use(ctx, transaction, tables...)
	p.txn, p.cleanups = t, []func(){release}
	return p, err
}

// Txn returns the transaction in which the statement reads its tables.
func (p *Planner) Txn() *txn.Txn { return p.txn }

// Close ends the statement's reads.
func (p *Planner) Close() {
	for _, cleanup := range p.cleanups {
		cleanup()
	}
	p.cleanups = nil
}

// Unbound returns a tree of the statement with the values that it needs. It is nil for no tree.
func (p *Planner) Unbound(tree *syntax.Node) *expr.Unbound {
	if tree == nil {
		return nil
	}
	u := p.Statement
	u.Tree = tree
	return &u
}

func (p *Planner) errorAt(offset int, format string, args ...any) error {
	return syntax.ErrorAt(p.Statement.Source, offset, fmt.Errorf(format, args...))
}

// relation is a SELECT as expressions over the matching rows of one source. A SELECT that only filters and
// computes adds no step of its own: its trees are put in place of their names in the SELECT around it. So that
// one's filters reach the table, and only the columns that are used are read.
type relation struct {
	source Source
	// where and the outputs name the source's columns, each by a reference.
	where   *syntax.Node
	outputs []output
}

// output is one column of a relation.
type output struct {
	name string
	tree *syntax.Node
	// computed is false for a table's column or field, however it was grouped or sorted.
	computed bool
	// constant says that its entry in the select list names no column, so GROUP BY ALL leaves it out.
	constant bool
}

// reference returns the tree for a source's column. Its Index is the column's position.
func reference(fields []column.Field, index, offset int) *syntax.Node {
	return &syntax.Node{Kind: syntax.Name, Offset: offset, Index: index, Path: []syntax.Identifier{{Text: fields[index].Name, Quoted: true}}}
}

func isReference(n *syntax.Node) bool { return n.Kind == syntax.Name && len(n.Path) == 1 }

func (p *Planner) plan(q *Select) (relation, error) {
	s, err := p.newScope(q)
	if err != nil {
		return relation{}, err
	}
	r := s.input
	where, keys := s.where(q.Where), s.groupKeys(q.GroupBy)
	having, order := s.resolveGrouped(q.Having), s.orderKeys(q.OrderBy)
	if s.err != nil {
		return relation{}, s.err
	}
	r.where, r.outputs = and(r.where, where), s.outputs
	if s.grouped() {
		const advice = "is not in GROUP BY: add it there, or put it in an aggregate such as any_value"
		if r, err = p.group(r, keys, having, order, advice); err != nil {
			return r, err
		}
	}
	if q.Distinct {
		if r, err = p.group(r, trees(r.outputs), nil, order, "is not in the select list, so a SELECT DISTINCT cannot be ordered by it"); err != nil {
			return r, err
		}
	}
	if len(order) > 0 {
		r = p.sort(r, order)
	}
	if q.Limit != nil || q.Offset > 0 {
		r = p.limit(r, q.Offset, q.Limit)
	}
	return r, nil
}

// planFrom returns all that a FROM clause gives.
func (p *Planner) planFrom(from *From) (r relation, err error) {
	switch {
	case from == nil:
		return relation{source: oneRow}, nil
	case from.Query != nil:
		if r, err = p.plan(from.Query); err != nil {
			return r, err
		}
	default:
		fields := from.Source.Schema().Fields()
		r = relation{source: from.Source, outputs: make([]output, len(fields))}
		for i, field := range fields {
			r.outputs[i] = output{name: field.Name, tree: reference(fields, i, from.Offset)}
		}
	}
	if len(from.Columns) > len(r.outputs) {
		return r, p.errorAt(from.Offset, "there are %d names for %d columns", len(from.Columns), len(r.outputs))
	}
	for i, name := range from.Columns {
		r.outputs[i].name = name
	}
	return r, nil
}

// open plans the reading of some of the source's columns, for the rows that pass the relation's filter.
func (p *Planner) open(r relation, fields []column.Field, limit *int64) (Rows, error) {
	return r.source.Open(Read{fields, p.Unbound(r.where), limit})
}

// Types returns a function that gives the type of an expression of a SELECT, or nil if it has none.
func (p *Planner) Types(q *Select) (func(*syntax.Node) arrow.DataType, error) {
	s, err := p.newScope(q)
	return func(n *syntax.Node) arrow.DataType {
		tree := s.resolve(n)
		r := relation{source: s.input.source, outputs: []output{{tree: tree}}}
		if s.err == nil && firstAggregate(tree) != nil {
			r, s.err = p.group(r, nil, nil, nil, "")
		}
		if s.err == nil {
			if compiled, err := p.Unbound(r.outputs[0].tree).Compile(r.source.Schema().Fields()); err == nil {
				return compiled.Type()
			}
		}
		s.err = nil // It is reported when the statement runs.
		return nil
	}, err
}

func and(a, b *syntax.Node) *syntax.Node {
	if a == nil {
		return b
	} else if b == nil {
		return a
	}
	return &syntax.Node{Kind: syntax.And, Offset: b.Offset, Args: []*syntax.Node{a, b}}
}

func trees(outputs []output) []*syntax.Node {
	all := make([]*syntax.Node, len(outputs))
	for i, o := range outputs {
		all[i] = o.tree
	}
	return all
}

func tooMany(what string, limit int) error {
	return fault.Exhausted("a SELECT may have %d %s", limit, what)
}
