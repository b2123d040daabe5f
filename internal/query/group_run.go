package query

import (
	"context"

	"flightd/internal/aggregate"
	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/vec"
	"flightd/scan"
	"flightd/skip"
)

// open plans the reading and grouping of a relation's rows.
func (g *grouping) open(r relation) (Rows, error) {
	g.summarizes = true
	rows, err := g.Planner.open(r, g.input.reads.fields, nil)
	count := int64(-1)
	if g.keys == 0 {
		count = 1
	}
	return Rows{count, func(ctx context.Context, emit func(vec.Batch) error) error {
		calls := make([]aggregate.Call, len(g.calls))
		for i, c := range g.calls {
			calls[i] = c.Call
		}
		groups, err := aggregate.New(ctx, g.input.types()[:g.keys], calls, g.svc.Memory, g.svc.Dir)
		if err != nil {
			return err
		}
		defer groups.Close()
		add := func(arena *vec.Arena, in vec.Columns) error {
			return g.input.compute(arena, in, func(computed vec.Columns) error { return groups.Add(g.inputOf(computed)) })
		}
		if table, isTable := r.source.(*Table); isTable {
			err = g.svc.Scanner.Visit(ctx, table.Snapshot, table.Query, scan.Visitor{Summary: g.summarizer(groups), Rows: add})
		} else {
			err = rows.Each(ctx, func(b vec.Batch) error { return add(nil, vec.ColumnsOf(b)) })
		}
		if err != nil {
			return err
		}
		return groups.Each(emit)
	}}, err
}

func (g *grouping) inputOf(computed vec.Columns) aggregate.Input {
	in := aggregate.Input{
		Rows: computed.Rows, Keys: computed.Columns[:g.keys],
		Args: make([][]vec.Column, len(g.calls)), Filters: make([]vec.Column, len(g.calls)),
	}
	for i, c := range g.calls {
		if in.Args[i] = at(computed.Columns, c.args); c.filter >= 0 {
			in.Filters[i] = computed.Columns[c.filter]
		}
	}
	return in
}

// summarizer returns a function that adds rows by their statistics alone, if those show that all are in one
// group. It is nil if some aggregate needs the rows.
func (g *grouping) summarizer(groups *aggregate.Aggregation) func(*skip.Stats) bool {
	leaves := make([]column.Leaf, len(g.calls))
	for i, c := range g.calls {
		if c.filter >= 0 || len(c.args) > 1 {
			return nil
		} else if len(c.args) == 1 {
			stored, isStored := g.input.stored(c.args[0])
			if leaves[i] = stored.Leaf; !isStored {
				return nil
			}
		}
	}
	keys := make([]*expr.Compiled, g.keys)
	for i, key := range g.input.columns[:g.keys] {
		if keys[i] = key.compiled; keys[i] == nil {
			keys[i], _ = g.Unbound(g.trees[i]).Compile(g.input.schema.Fields()) // A bare column compiles.
		}
	}
	return func(stats *skip.Stats) bool {
		summary := aggregate.Summary{Rows: stats.Rows}
		for _, key := range keys {
			v, single := key.Within(stats)
			if !single {
				return false
			}
			summary.Keys = append(summary.Keys, v)
		}
		summary.Args = make([]skip.Bounds, len(leaves))
		for i, leaf := range leaves {
			if len(g.calls[i].args) > 0 {
				summary.Args[i] = stats.Of(leaf)
			}
		}
		return groups.AddSummary(summary)
	}
}
