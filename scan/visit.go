package scan

import (
	"context"
	"runtime"
	"slices"

	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/skip"
)

// Visitor takes the rows that match a query, in no order. Both functions are called concurrently.
type Visitor struct {
	// Summary, if set, is offered the statistics of a file, and failing that of each of its row groups, whose rows
	// all match and of which none is deleted. If it returns true, those rows are not read. It is never called with
	// Query.ReadAll.
	Summary func(*skip.Stats) bool
	// Rows gets the matching rows of a row group, at least one, in Query.Fields. At most GOMAXPROCS calls run at
	// once. The columns may live in the arena, which is reset afterwards.
	Rows func(arena *vec.Arena, rows vec.Columns) error
}

// Visit gives every matching row of a table to v, on every core. It ignores the query's Limit and Parts.
func (s *Scanner) Visit(ctx context.Context, table *snapshot.Snapshot, q Query, v Visitor) error {
	q.Limit, q.Part, q.Parts = nil, 0, 0
	p := newPlan(q.Files(table), q)
	if p.summary = v.Summary; p.summary != nil {
		p.files = slices.DeleteFunc(p.files, func(c candidate) bool {
			return c.verdict == skip.All && c.file.DeletedRows() == 0 && p.summarize(c.file.Stats, c.file.Groups)
		})
	}
	arenas := make(chan *vec.Arena, runtime.GOMAXPROCS(0))
	for range cap(arenas) {
		arenas <- new(vec.Arena)
	}
	for _, err := range readPieces(ctx, s, p, func(next piece) (none struct{}, _ int64, _ error) {
		source := s.source(p, next)
		rows, err := source.matches(ctx, q.Filter)
		if err != nil || rows != nil && len(rows) == 0 {
			return none, 0, err
		}
		b, err := source.batch(ctx, next.reader, q.Fields, rows)
		if err != nil {
			return none, 0, err
		}
		arena := <-arenas
		defer func() {
			arena.Reset()
			arenas <- arena
		}()
		return none, 0, v.Rows(arena, vec.ColumnsOf(b))
	}) {
		if err != nil {
			return err
		}
	}
	return nil
}

// summarize offers the statistics of some row groups to the plan's summary, and reports whether it took them.
func (p *plan) summarize(stats *skip.Stats, groups int) bool {
	taken := p.summary(stats)
	if taken && p.RowCounts != nil {
		p.RowCounts.Summarized.Add(stats.Rows)
		p.RowCounts.GroupsSummarized.Add(int64(groups))
	}
	return taken
}
