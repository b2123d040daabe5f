package query

import (
	"cmp"
	"context"

	"flightd/internal/column"
	"flightd/internal/expr/syntax"
	"flightd/internal/sorter"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/scan"
)

// sort returns the relation's rows in order. Its outputs are computed afterwards, so under a limit they are
// computed only for the rows that are left.
func (p *Planner) sort(r relation, order []Ordering) relation {
	return relation{outputs: r.outputs, source: step{r.source.Schema(), func(fields []column.Field, limit *int64) (Rows, error) {
		columns := p.newProjection(r)
		for _, field := range fields {
			columns.pass(field)
		}
		keys, err := columns.addKeys(order)
		if err != nil {
			return Rows{}, err
		}
		if len(keys) == 0 {
			return p.open(r, fields, limit)
		}
		p.summarizes = true
		rows, err := p.open(r, columns.reads.fields, nil)
		if err != nil {
			return Rows{}, err
		}
		table, isTable := r.source.(*Table)
		if byColumns := columns.storedOrder(keys); isTable && byColumns != nil && limit != nil && *limit <= scan.MaxTopRows {
			return Rows{rows.Count, func(ctx context.Context, emit func(vec.Batch) error) error {
				q := table.Query
				q.Fields, q.Limit = fields, limit
				return p.svc.Scanner.Top(ctx, table.Snapshot, q, byColumns, emit)
			}}, nil
		}
		return Rows{rows.Count, func(ctx context.Context, emit func(vec.Batch) error) error {
			sorted, err := sorter.New(ctx, columns.types(), keys, *cmp.Or(limit, new(int64(-1))), p.svc.Memory, p.svc.Dir)
			if err != nil {
				return err
			}
			defer sorted.Close()
			if err := columns.of(rows).Each(ctx, sorted.Add); err != nil {
				return err
			}
			return sorted.Each(func(b vec.Batch) error { return emit(vec.Batch{Rows: b.Rows, Columns: b.Columns[:len(fields)]}) })
		}}, nil
	}}}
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
		if !value.Orderable(c.typ) {
			return nil, p.errorAt(o.Tree.Offset, "values of type %s have no order: order by a field or an item", c.typ)
		}
		if o.Tree.Count(syntax.Name) == 0 {
			p.columns = p.columns[:position]
			continue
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
