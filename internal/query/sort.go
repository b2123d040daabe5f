package query

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/syntax"
	"flightd/internal/snapshot"
	"flightd/internal/sorter"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/scan"
)

// sort returns the relation's rows in order. Its outputs are computed afterwards, so under a limit they are
// computed only for the rows that are left.
func (p *Planner) sort(r relation, order []Ordering) relation {
	return relation{outputs: r.outputs, source: sorting{p, r, order}}
}

// sorting is the source for a relation's rows in order. It has the columns of the relation's own source.
type sorting struct {
	*Planner
	input relation
	order []Ordering
}

func (s sorting) Schema() *snapshot.Schema { return s.input.source.Schema() }

// Open filters before it sorts, so a filter around the SELECT reaches the table.
func (s sorting) Open(r Read) (Rows, error) {
	if r.Where != nil {
		s.input.where = and(s.input.where, r.Where.Tree)
	}
	columns := s.newProjection(s.input)
	for _, field := range r.Fields {
		columns.pass(field)
	}
	keys, err := columns.addKeys(s.order)
	if err != nil {
		return Rows{}, err
	}
	if len(keys) == 0 {
		return s.open(s.input, r.Fields, r.Limit)
	}
	s.summarizes = true
	rows, err := s.open(s.input, columns.reads.fields, nil)
	if err != nil {
		return Rows{}, err
	}
	table, isTable := s.input.source.(*Table)
	if byColumns := columns.storedOrder(keys); isTable && byColumns != nil && r.Limit != nil && *r.Limit <= scan.MaxTopRows {
		return Rows{rows.Count, func(ctx context.Context, emit func(vec.Batch) error) error {
			q := table.Query
			q.Fields, q.Limit = r.Fields, r.Limit
			return s.svc.Scanner.Top(ctx, table.Snapshot, q, byColumns, emit)
		}}.Slice(0, r.Limit), nil
	}
	return Rows{rows.Count, func(ctx context.Context, emit func(vec.Batch) error) error {
		sorted, err := sorter.New(ctx, columns.types(), keys, *cmp.Or(r.Limit, new(int64(-1))), s.svc.Memory, s.svc.Dir)
		if err != nil {
			return err
		}
		defer sorted.Close()
		if err := columns.of(rows).Each(ctx, sorted.Add); err != nil {
			return err
		}
		return sorted.Each(func(b vec.Batch) error { return emit(vec.Batch{Rows: b.Rows, Columns: b.Columns[:len(r.Fields)]}) })
	}}.Slice(0, r.Limit), nil
}

// addKeys adds the keys of a sort to a projection that so far passes on each of its reads. It leaves out constants.
func (p *projection) addKeys(order []Ordering) (keys []sorter.Key, err error) {
	passed := len(p.columns)
	for _, o := range order {
		position, _, err := p.addOrdered(o.Tree)
		if err != nil {
			return nil, err
		}
		c := p.columns[position]
		if o.Tree.Count(syntax.Name) == 0 || c.typ.ID() == arrow.NULL {
			p.columns = p.columns[:position]
			continue
		} else if !value.Orderable(c.typ) {
			return nil, p.errorAt(o.Tree.Offset, "values of type %s have no order: order by a field or an item", c.typ)
		} else if c.compiled == nil && c.inputs[0] < passed {
			p.columns, position = p.columns[:position], c.inputs[0]
		}
		keys = append(keys, sorter.Key{Column: position, Descending: o.Descending, NullsFirst: o.NullsFirst})
	}
	return keys, nil
}

// storedOrder returns the keys as columns that have statistics, or nil if one is computed.
func (p *projection) storedOrder(keys []sorter.Key) (order []scan.Order) {
	for _, key := range keys {
		c, stored := p.stored(key.Column)
		if !stored {
			return nil
		}
		order = append(order, scan.Order{Column: c, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return order
}
