package scan

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/skip"
)

// Matches holds positions of live rows by file. No bitmap is empty, and none may be changed.
type Matches map[snapshot.FileID]*roaring.Bitmap

// Rows counts the positions.
func (m Matches) Rows() (rows int64) {
	for _, positions := range m {
		rows += int64(positions.GetCardinality())
	}
	return rows
}

// Matcher finds the rows that pass one filter. It reads no file twice, so asking again after
// a commit costs only what is new. It is not safe for concurrent use.
type Matcher struct {
	Filter *predicate.Filter
	// Load, if set, is called before each match, to set a Filter that is too large to keep between matches, such
	// as that of a merge's keys.
	Load func(context.Context) error
	// RowCounts adds up what the matches so far have read.
	RowCounts RowCounts

	scanner *Scanner
	seen    map[snapshot.FileID]cachedMatch
}

// cachedMatch holds a file's matching rows, and the rows that were deleted when it was read, which were not
// tested.
type cachedMatch struct{ matches, deleted *roaring.Bitmap }

// covers reports whether every live row of f was tested. A restore can make that false.
func (s cachedMatch) covers(f *snapshot.File) bool {
	return s.matches != nil && (s.deleted == nil || s.deleted == f.Deleted ||
		f.Deleted != nil && s.deleted.AndCardinality(f.Deleted) == s.deleted.GetCardinality())
}

// Matcher returns a matcher for a filter, which is nil for all rows.
func (s *Scanner) Matcher(filter *predicate.Filter) *Matcher {
	return &Matcher{Filter: filter, scanner: s, seen: map[snapshot.FileID]cachedMatch{}}
}

func (m *Matcher) load(ctx context.Context) error {
	if m.Load == nil {
		return nil
	}
	return m.Load(ctx)
}

// MatchTable is Match for all of a table's files.
func (m *Matcher) MatchTable(ctx context.Context, table *snapshot.Snapshot) (Matches, error) {
	if err := m.load(ctx); err != nil {
		return nil, err
	}
	return m.Match(ctx, Query{Filter: m.Filter}.Files(table))
}

// Match returns the live rows of files that pass. A file that passes whole is not read.
func (m *Matcher) Match(ctx context.Context, files iter.Seq[*snapshot.File]) (Matches, error) {
	if err := m.load(ctx); err != nil {
		return nil, err
	}
	p := newPlan(files, Query{Filter: m.Filter, RowCounts: &m.RowCounts})
	candidates := slices.Clone(p.files)
	found := map[snapshot.FileID]*roaring.Bitmap{}
	p.files = slices.DeleteFunc(p.files, func(c candidate) bool {
		if m.seen[c.file.ID].covers(c.file) {
			return true
		}
		found[c.file.ID] = roaring.New()
		if c.verdict == skip.All {
			found[c.file.ID].AddRange(0, uint64(c.file.Rows))
		}
		return c.verdict == skip.All
	})
	p.wholeRows = 0 // Those files are not read, so they do not count against the cache.
	m.scanner.useIndexes(ctx, p)
	if err := m.read(ctx, p, found); err != nil {
		return nil, err
	}

	matches := Matches{}
	for _, c := range candidates {
		if positions := found[c.file.ID]; positions != nil {
			positions.RunOptimize()
			m.seen[c.file.ID] = cachedMatch{positions, c.file.Deleted}
		}
		positions := m.seen[c.file.ID].matches
		if c.file.Deleted != nil {
			positions = roaring.AndNot(positions, c.file.Deleted)
		}
		if !positions.IsEmpty() {
			matches[c.file.ID] = positions
		}
	}
	return matches, nil
}

func (m *Matcher) read(ctx context.Context, p *plan, found map[snapshot.FileID]*roaring.Bitmap) error {
	var mu sync.Mutex
	return m.scanner.eachPiece(ctx, p, func(next piece) error {
		source := m.scanner.source(p, next)
		source.arena = vec.GetArena()
		defer source.arena.Release()
		rows, err := source.matches(ctx, m.Filter)
		if err != nil || rows != nil && len(rows) == 0 {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		positions, first := found[next.file.ID], next.firstRow()
		if rows == nil {
			positions.AddRange(uint64(first), uint64(first+next.rows()))
		}
		for _, row := range rows {
			positions.Add(uint32(first) + uint32(row))
		}
		return nil
	})
}
