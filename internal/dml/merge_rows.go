package dml

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/dml/clause"
	"flightd/internal/join"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/scan"
)

// targetRows returns candidates as the join takes them: the key, the table's columns, and each row's number.
// That has the candidate's index above the row's position in its file. Only the wanted columns are read.
func (m *merge) targetRows(ctx context.Context, candidates []candidate, wanted map[int32]bool) join.Rows {
	var query scan.Query
	for _, field := range m.table.Schema.Fields() {
		if wanted[field.ID] {
			query.Fields = append(query.Fields, field)
		}
	}
	files := func(yield func(*snapshot.File) bool) {
		for i := 0; i < len(candidates) && yield(candidates[i].file.Only(candidates[i].rows)); i++ {
		}
	}
	return func(yield func(vec.Batch) error) error {
		index, positions := -1, roaring.New().Iterator()
		packer := vec.Packer{MaxRows: mergeBatchRows, MaxBytes: mergeBatchBytes, Emit: func(b vec.Batch) error {
			numbers := make([]int64, b.Rows)
			for i := range numbers {
				for !positions.HasNext() {
					index++
					positions = candidates[index].rows.Iterator()
				}
				numbers[i] = int64(index)<<32 | int64(positions.Next())
			}
			columns := unread(len(m.sources), b.Rows)
			for i, field := range query.Fields {
				at, _ := m.table.Schema.Index(field.ID)
				columns[at] = b.Columns[i]
			}
			keys := make([]arrow.Array, len(m.keys))
			for i, k := range m.keys {
				at, _ := m.table.Schema.Index(k.Table.Leaf.Column)
				keys[i] = vec.Child(columns[at], k.Table.Path)
			}
			return yield(vec.Batch{Rows: b.Rows, Columns: slices.Concat(keys, columns, []arrow.Array{vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, numbers)})})
		}}
		if err := m.txn.Scanner.Run(ctx, files, query, packer.Add); err != nil {
			return err
		}
		return packer.Flush()
	}
}

// unread returns stand-ins for columns whose values nothing needs.
func unread(columns, rows int) []arrow.Array {
	return slices.Repeat([]arrow.Array{array.NewNull(rows)}, columns)
}

// joinedRows puts together some rows of the two sides of the join. The rows of one side are nil if it has no part. A
// joined row has the table's columns, the source's, the number of the source's row, and that of the table's.
func (m *merge) joinedRows(target vec.Batch, targetRows []int32, source vec.Batch, sourceRows []int32) vec.Batch {
	n := max(len(targetRows), len(sourceRows))
	side := func(b vec.Batch, rows []int32, columns int) []arrow.Array {
		if rows == nil {
			return unread(columns+1, n)
		}
		if b.Columns = b.Columns[len(m.keys):]; isRun(rows) {
			return b.Slice(int(rows[0]), int(rows[0])+n).Columns
		}
		return b.Take(rows).Columns
	}
	old, sent := side(target, targetRows, len(m.sources)), side(source, sourceRows, len(m.source.schema.Columns))
	return vec.Batch{Rows: n, Columns: slices.Concat(old[:len(m.sources)], sent, old[len(m.sources):])}
}

func isRun(rows []int32) bool {
	for i, row := range rows {
		if row != rows[0]+int32(i) {
			return false
		}
	}
	return true
}

// selectRows returns those of some rows that pass a filter. The batch starts with the columns of a joined row that it tests.
func (m *merge) selectRows(filter *predicate.Filter, b vec.Batch, rows []int32) ([]int32, error) {
	if filter == nil || len(rows) == 0 {
		return rows, nil
	}
	return filter.Select(vec.ColumnsOf(project(b, positionsIn(m.scope.Fields, filter.Fields()))), rows)
}

// firstMatch returns the index of the first candidate that has a key of the source, or else their count.
func (m *merge) firstMatch(ctx context.Context, candidates []candidate) (first int, err error) {
	if first = len(candidates); first == 0 {
		return 0, nil
	}
	if err := m.loadKeys(ctx); err != nil {
		return 0, err
	}
	err = m.join.Run(ctx, m.sourceRows(), m.targetRows(ctx, candidates, m.tested), func(index *join.Index, target join.Rows) error {
		return target(func(b vec.Batch) error {
			for row, found := range index.Find(b) {
				if found != join.None {
					first = min(first, int(numberOf(b, row)>>32))
				}
			}
			return nil
		})
	})
	return first, err
}

// decision is what a merge does to the rows of a table.
type decision struct {
	// removed holds the rows that are deleted or updated.
	removed, updated scan.Matches
}

// decider applies the clauses to the rows of a join.
type decider struct {
	*merge
	*decision
	candidates []candidate
	// output is nil if the new rows are not wanted.
	output *output
}

// decide joins the source with candidates. It passes the new rows to out, unless that is nil.
func (m *merge) decide(ctx context.Context, candidates []candidate, out *output) (*decision, error) {
	d, wanted := &decider{m, &decision{scan.Matches{}, scan.Matches{}}, candidates, out}, m.tested
	if out != nil {
		wanted = out.wanted
	}
	err := m.join.Run(ctx, m.sourceRows(), m.targetRows(ctx, candidates, wanted), func(index *join.Index, target join.Rows) error {
		if err := target(func(b vec.Batch) error { return d.probe(ctx, index, b) }); err != nil || out == nil || m.rules[clause.NotMatched] == nil {
			return err
		}
		for rows := range slices.Chunk(index.Unmatched(), mergeBatchRows) {
			if err := d.apply(ctx, clause.NotMatched, m.joinedRows(vec.Batch{}, nil, index.Source, rows)); err != nil {
				return err
			}
		}
		return nil
	})
	for _, matches := range []scan.Matches{d.removed, d.updated} {
		for _, rows := range matches {
			rows.RunOptimize()
		}
	}
	return d.decision, err
}

// probe applies the clauses to some rows of the table.
func (d *decider) probe(ctx context.Context, index *join.Index, target vec.Batch) error {
	found := index.Find(target)
	matched := slices.DeleteFunc(vec.AppendRows(nil, target.Rows), func(row int32) bool { return found[row] == join.None })
	matched, err := d.selectRows(d.where, vec.Batch{Rows: target.Rows, Columns: target.Columns[len(d.keys):]}, matched)
	if err != nil {
		return err
	}
	if unmatched := except(vec.AppendRows(nil, target.Rows), matched); len(unmatched) > 0 && d.unmatched != nil {
		if err := d.apply(ctx, clause.NotMatchedBySource, d.joinedRows(target, unmatched, vec.Batch{}, nil)); err != nil {
			return err
		}
	}
	// The rows that share a key each get a copy of its values, so they are joined a few at a time.
	var targetRows, sourceRows []int32
	var copiedBytes int64
	for i, row := range matched {
		first := index.Match(found[row])
		if first || !d.collapses {
			targetRows, sourceRows = append(targetRows, row), append(sourceRows, found[row])
		} else {
			d.mark(d.removed, numberOf(target, int(row)))
		}
		if !first {
			copiedBytes += index.Source.RangeBytes(int(found[row]), int(found[row])+1)
		}
		if targetRows != nil && (copiedBytes >= mergeBatchBytes || i == len(matched)-1) {
			if err := d.apply(ctx, clause.Matched, d.joinedRows(target, targetRows, index.Source, sourceRows)); err != nil {
				return err
			}
			targetRows, sourceRows, copiedBytes = nil, nil, 0
		}
	}
	return nil
}

// except removes some ascending rows from others, in place.
func except(rows, unwanted []int32) []int32 {
	return slices.DeleteFunc(rows, func(row int32) (found bool) {
		if found = len(unwanted) > 0 && unwanted[0] == row; found {
			unwanted = unwanted[1:]
		}
		return found
	})
}

// apply gives each joined row to the first clause of a kind whose condition holds.
func (d *decider) apply(ctx context.Context, when clause.When, joined vec.Batch) error {
	undecided := vec.AppendRows(nil, joined.Rows)
	for _, r := range d.rules[when] {
		rows, err := d.selectRows(r.condition, joined, undecided)
		if err != nil {
			return err
		}
		if undecided = except(slices.Clone(undecided), rows); len(rows) == 0 || r.action == clause.Nothing {
			continue
		}
		for i := 0; r.action != clause.Insert && i < len(rows); i++ {
			number := numberOf(joined, int(rows[i]))
			if d.mark(d.removed, number); r.action == clause.Update {
				d.mark(d.updated, number)
			}
		}
		if r.action != clause.Delete && d.output != nil {
			if err := d.output.add(ctx, r, joined, rows); err != nil {
				return err
			}
		}
	}
	return nil
}

// mark adds the table's row of some number to a set.
func (d *decider) mark(set scan.Matches, number int64) {
	id := d.candidates[number>>32].file.ID
	rows := set[id]
	if rows == nil {
		rows = roaring.New()
		set[id] = rows
	}
	rows.Add(uint32(number))
}
