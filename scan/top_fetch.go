package scan

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/datafile"
	"flightd/internal/parallel"
	"flightd/internal/snapshot"
	"flightd/internal/sorter"
	"flightd/internal/store"
	"flightd/internal/vec"
	"flightd/skip"
)

// position is a row of a file, and its place in a result.
type position struct {
	file snapshot.FileID
	row  uint32
	rank int32
}

func comparePositions(a, b position) int {
	return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.row, b.row))
}

// fetch emits the query's fields of some rows, by rank. It reads them in the order of the files, and sorts them
// back, so rows that are too wide for memory spill.
func (s *Scanner) fetch(ctx context.Context, table *snapshot.Snapshot, q Query, positions []position, emit func(vec.Batch) error) error {
	var types []arrow.DataType
	for _, field := range q.Fields {
		types = append(types, field.Type)
	}
	rankColumn := len(types)
	ranked, err := sorter.New(ctx, append(types, arrow.PrimitiveTypes.Int32), []sorter.Key{{Column: rankColumn}}, -1, s.budget, s.SpillDir)
	if err != nil {
		return err
	}
	defer ranked.Close()

	slices.SortFunc(positions, comparePositions)
	// Each row may be in a row group of its own. That many are cached only if they fit.
	groupRows := table.Totals.LiveRows / table.Totals.Groups
	p := &plan{Query: Query{Fields: q.Fields}, allFields: q.Fields, wholeRows: min(table.Totals.LiveRows, int64(len(positions))*groupRows)}
	p.chosen = s.piecesWith(ctx, table, p, positions)
	err = s.eachPiece(ctx, p, func(next piece) error {
		if q.RowCounts != nil {
			q.RowCounts.BytesRead.Add(next.storedBytes)
		}
		var rows, ranks []int32
		for _, at := range next.among(positions) {
			rows, ranks = append(rows, int32(int64(at.row)-next.firstRow())), append(ranks, at.rank)
		}
		source := s.source(p, next)
		source.atMost = admitEncoded // A few rows are not worth a plain copy of their chunks.
		b, err := source.batch(ctx, rows, nil)
		if err != nil {
			return err
		}
		b.Columns = append(b.Columns, vec.NewFixed(arrow.PrimitiveTypes.Int32, nil, ranks))
		return ranked.Add(b)
	})
	if err != nil {
		return err
	}
	return ranked.Each(func(b vec.Batch) error { return emit(vec.Batch{Rows: b.Rows, Columns: b.Columns[:rankColumn]}) })
}

// piecesWith yields the row groups that hold any of the positions, which are sorted.
func (s *Scanner) piecesWith(ctx context.Context, table *snapshot.Snapshot, p *plan, positions []position) iter.Seq2[piece, error] {
	files := slices.CompactFunc(slices.Clone(positions), func(a, b position) bool { return a.file == b.file })
	readers := parallel.InOrder(parallel.Inputs(files), store.Parallelism(s.store, 1), func(at position) (*datafile.Reader, error) {
		return s.open(ctx, table.File(at.file))
	})
	return func(yield func(piece, error) bool) {
		rest := positions
		for reader, err := range readers {
			if err != nil {
				yield(piece{}, err)
				return
			}
			groups := reader.Groups()
			for file := table.File(rest[0].file); len(rest) > 0 && rest[0].file == file.ID; {
				group := sort.Search(len(groups), func(i int) bool { return groups[i].FirstRow > int64(rest[0].row) }) - 1
				next := piece{candidate: candidate{file, skip.All}, reader: reader, filterReader: reader, group: group, to: groups[group].Rows}
				if rest = rest[len(next.among(rest)):]; !yield(s.measure(next, p.Fields), nil) {
					return
				}
			}
		}
	}
}

// among returns those of some sorted positions that are in the piece's row group.
func (p piece) among(positions []position) []position {
	from, _ := slices.BinarySearchFunc(positions, position{file: p.file.ID, row: uint32(p.firstRow())}, comparePositions)
	to, _ := slices.BinarySearchFunc(positions, position{file: p.file.ID, row: uint32(p.firstRow() + p.rows())}, comparePositions)
	return positions[from:to]
}
