package scan

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"flightd/internal/budget"
	"flightd/internal/fault"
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
	p := s.plan(ctx, q.Files(table), q)
	if p.summary = v.Summary; p.summary != nil {
		p.files = slices.DeleteFunc(p.files, func(c candidate) bool {
			return c.verdict == skip.All && c.file.DeletedRows() == 0 && p.summarize(c.file.Stats, c.file.Groups)
		})
	}
	rows := v.Rows
	if s.store.Remote() {
		rows = onCores(rows)
	}
	return s.eachPiece(ctx, p, func(next piece) error { return s.visitPiece(ctx, p, next, rows) })
}

// eachPiece calls visit for the pieces of a plan, on every core, with their memory reserved. It starts them in order.
func (s *Scanner) eachPiece(ctx context.Context, p *plan, visit func(piece) error) error {
	if s.store.Remote() {
		return s.visitRemote(ctx, p, visit)
	}
	var round []piece
	for next, err := range s.pieces(ctx, p) {
		if err != nil {
			return err
		}
		if round = append(round, next); len(round) == roundGroups {
			if err := s.visitRound(ctx, round, visit); err != nil {
				return err
			}
			round = round[:0]
		}
	}
	return s.visitRound(ctx, round, visit)
}

// roundGroups is how many row groups eachPiece reads under one reservation. A cached one takes microseconds, which is less
// than it would cost to reserve it and pass it to a goroutine.
const roundGroups = 256

// visitRound shares some pieces among as many workers as there is memory for. The caller is the first worker, and the only
// one whose memory is waited for.
func (s *Scanner) visitRound(ctx context.Context, round []piece, visit func(piece) error) error {
	if len(round) == 0 {
		return nil
	}
	bytes := slices.MaxFunc(round, func(a, b piece) int { return cmp.Compare(a.readingBytes, b.readingBytes) }).readingBytes
	memory := s.memory.Reserve(ctx, budget.Scans)
	defer memory.Release()
	if err := memory.Grow(ctx, bytes); err != nil {
		return err
	}
	var taken atomic.Int64
	work := func() (err error) {
		defer taken.Store(int64(len(round))) // After an error, the other workers take no more.
		defer fault.Recover(&err)
		for i := taken.Add(1); i <= int64(len(round)) && err == nil; i = taken.Add(1) {
			err = visit(round[i-1])
		}
		return err
	}
	var others errgroup.Group
	for workers := 1; workers < min(runtime.GOMAXPROCS(0), len(round)) && memory.TryGrow(bytes); workers++ {
		others.Go(work)
	}
	return cmp.Or(work(), others.Wait())
}

// visitRemote has many more row groups under way than there are cores, as most of them wait for the store.
func (s *Scanner) visitRemote(ctx context.Context, p *plan, visit func(piece) error) error {
	for _, err := range readPieces(ctx, s, p, func(next piece) (none struct{}, _ int64, _ error) {
		return none, 0, visit(next)
	}) {
		if err != nil {
			return err
		}
	}
	return nil
}

// onCores returns a function that lets only GOMAXPROCS calls of visit run at once.
func onCores(visit func(*vec.Arena, vec.Columns) error) func(*vec.Arena, vec.Columns) error {
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	return func(arena *vec.Arena, rows vec.Columns) error {
		cores <- struct{}{}
		defer func() { <-cores }()
		return visit(arena, rows)
	}
}

// visitPiece passes on a piece's matching rows, if it has any, in the encodings that they are read in.
func (s *Scanner) visitPiece(ctx context.Context, p *plan, next piece, visit func(*vec.Arena, vec.Columns) error) error {
	source := s.source(p, next)
	source.arena, source.reserved = vec.GetArena(), true
	defer source.arena.Release()
	rows, err := source.matches(ctx, p.Filter)
	if err != nil || rows != nil && len(rows) == 0 {
		return err
	}
	chunks, err := source.load(ctx, next.reader, p.Fields, p.fieldsFor(next.verdict))
	if err != nil {
		return err
	}
	b := source.columns(chunks)
	if rows != nil {
		b.Rows = len(rows)
		selectRows := source.rowSelector(rows, source.arena)
		for i, c := range b.Columns {
			b.Columns[i].Values = selectRows(c.Values)
		}
	}
	return visit(source.arena, b)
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
