package dml

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/present"
	"flightd/internal/dml/clause"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// output makes the rows that a merge inserts, and the new copies of those that it updates.
type output struct {
	*merge
	// wanted holds the ids of the table's columns that must be read.
	wanted map[int32]bool
	emit   func(vec.Batch) error
	// updating says whether the rows being emitted are copies.
	updating bool
}

// write decides what becomes of the candidates, and writes the new rows.
func (m *merge) write(ctx context.Context, candidates []candidate) (u *ingest.Upload, d *decision, err error) {
	out, rules := &output{merge: m, wanted: maps.Clone(m.tested)}, slices.Concat(m.rules[:]...)
	for _, r := range rules {
		for _, a := range slices.Concat(r.computed...) {
			for _, field := range a.Fields() {
				out.wanted[field.ID] = true
			}
		}
	}
	columns, unnamed := slices.Clone(m.table.Schema.Columns), map[int32]bool{}
	for at, column := range columns {
		out.wanted[column.ID] = out.wanted[column.ID] || slices.ContainsFunc(rules, func(r *rule) bool { return r.needsOld(at) })
		unnamed[column.ID] = !slices.ContainsFunc(rules, func(r *rule) bool { return r.sets(at) })
		columns[at] = asWritten(column)
	}
	if m.evolution != nil { // Later statements know a new column by its id, even if no clause sets it.
		for _, column := range m.evolution.Columns() {
			unnamed[column.ID] = false
		}
	}
	presenter := present.New(columns, m.table.Schema)
	u, err = ingest.Write(ctx, m.txn, m.table, vec.Stream{Schema: presenter.Schema(), Each: func(yield func(arrow.RecordBatch) error) (err error) {
		out.emit = presenter.Yielding(yield)
		d, err = m.decide(ctx, candidates, out)
		return err
	}}, ingest.Options{AddColumns: m.AddColumns, IsUpdate: func() bool { return out.updating }})
	if err == nil {
		u.Copied = unnamed
	}
	return u, d, err
}

// asWritten returns a column as its new values are passed on. A dictionary would add any value to ordered
// categories, so flat values stay plain. Nested ones take their declared type, which plain values could widen.
func asWritten(c snapshot.Column) snapshot.Column {
	if plain := vec.Plain(c.Field.Type); !arrow.IsNested(plain.ID()) {
		c.Field.Type, c.Categories = plain, nil
	}
	return c
}

// add emits the new rows that a clause makes of some joined rows.
func (o *output) add(ctx context.Context, r *rule, joined vec.Batch, rows []int32) error {
	if len(rows) < joined.Rows {
		joined = joined.Take(rows)
	}
	o.updating = r.action == clause.Update
	return r.computed.assign(ctx, o.txn.Memory, joined, func(b vec.Batch) (err error) {
		out, sourceNumbers := b.Columns[:len(o.sources)], b.Columns[len(o.scope.Fields)]
		for at, column := range o.table.Schema.Columns {
			switch c := r.copied[at]; {
			case c != nil:
				sent, err := c.convert(b.Columns[c.from], sourceNumbers)
				if err != nil {
					return err
				}
				out[at] = c.kept.fill(sent, out[at])
			case o.updating || r.sets(at):
			case column.Field.Nullable:
				out[at] = vec.Nulls(o.scope.Fields[at].Type, b.Rows)
			default:
				return fault.Invalid("row %d has a new key, and a new row needs column %q, which the table declares not null",
					vec.Values[int64](sourceNumbers.Data())[0], column.Field.Name)
			}
		}
		return o.emit(vec.Batch{Rows: b.Rows, Columns: out})
	})
}
