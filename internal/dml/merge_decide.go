package dml

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/dml/clause"
	"flightd/internal/join"
	"flightd/internal/vec"
	"flightd/scan"
)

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
			mark(d.removed, d.candidates, numberOf(target, int(row)))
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
			if mark(d.removed, d.candidates, number); r.action == clause.Update {
				mark(d.updated, d.candidates, number)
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
func mark(set scan.Matches, candidates []candidate, number int64) {
	id := candidates[number>>32].file.ID
	rows := set[id]
	if rows == nil {
		rows = roaring.New()
		set[id] = rows
	}
	rows.Add(uint32(number))
}
