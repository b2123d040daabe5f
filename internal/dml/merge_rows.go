package dml

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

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

// replacing returns the rows of some new files that have the key of one of the old rows. No key is in those files twice.
func (m *merge) replacing(ctx context.Context, old []candidate, files []*snapshot.File) (scan.Matches, error) {
	all, found := slices.Clone(old), scan.Matches{}
	for _, file := range files {
		all = append(all, candidate{file, file.Live()})
	}
	// The join keeps the order of the rows that share a key, so the old one comes first.
	return found, m.join.Run(ctx, m.sourceRows(), m.targetRows(ctx, all, m.tested), func(index *join.Index, target join.Rows) error {
		return target(func(b vec.Batch) error {
			for row, sent := range index.Find(b) {
				if sent != join.None && !index.Match(sent) {
					mark(found, all, numberOf(b, row))
				}
			}
			return nil
		})
	})
}
