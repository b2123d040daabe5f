// Package scan reads the rows of a snapshot that match a filter, and as little else as it can.
package scan

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/maypok86/otter/v2"

	"flightd/internal/budget"
	"flightd/internal/datafile"
	"flightd/internal/expr"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
)

// arrayOverheadBytes is about what a cached array costs beside its buffers.
const arrayOverheadBytes = 512

// Scanner reads data files through two caches, whose admission by frequency keeps one large
// scan from flushing what is hot. It is safe for concurrent use.
type Scanner struct {
	store   store.Store
	memory  *budget.Pool
	footers *otter.Cache[snapshot.FileID, *datafile.Reader]
	// chunks is nil where decoded data is not cached.
	chunks       *otter.Cache[chunkKey, arrow.Array]
	chunkBytes   atomic.Int64
	hits, misses atomic.Int64
}

// Files are immutable and their ids are never reused, so no entry goes stale.
type chunkKey struct {
	file          snapshot.FileID
	group, column int32
}

// New returns a scanner whose cache of decoded data holds at most cacheBytes, and less while
// other work needs the memory.
func New(st store.Store, memory *budget.Budget, cacheBytes int64) *Scanner {
	footerBytes := memory.Scans.Size()
	s := &Scanner{store: st, memory: memory.Scans}
	s.footers = otter.Must(&otter.Options[snapshot.FileID, *datafile.Reader]{
		MaximumWeight: uint64(footerBytes),
		Weigher:       func(_ snapshot.FileID, r *datafile.Reader) uint32 { return weight(r.MemoryBytes()) },
		Logger:        &otter.NoopLogger{},
	})
	if cacheBytes == 0 {
		return s
	}
	s.chunks = otter.Must(&otter.Options[chunkKey, arrow.Array]{
		MaximumWeight: 1,
		Weigher:       func(_ chunkKey, a arrow.Array) uint32 { return weight(vec.Bytes(a) + arrayOverheadBytes) },
	})
	// Resizing resets what the cache has learnt, so the size moves in steps and grows lazily.
	step := footerBytes / 2
	memory.Watch(func(free int64) {
		size := max(1, min(cacheBytes, (free-footerBytes)/step*step))
		if now := s.chunkBytes.Load(); size < now || size > now+step || size == cacheBytes && size != now {
			s.chunkBytes.Store(size)
			s.chunks.SetMaximum(uint64(size))
		}
	})
	return s
}

func weight(bytes int64) uint32 { return uint32(min(bytes, 1<<32-1)) }

func (s *Scanner) open(ctx context.Context, f *snapshot.File) (*datafile.Reader, error) {
	if reader, ok := s.footers.GetIfPresent(f.ID); ok {
		return reader, nil
	}
	reader, err := datafile.Open(ctx, s.store, f)
	if err == nil {
		s.footers.Set(f.ID, reader)
	}
	return reader, err
}

// chunkSource reads the columns of one row group, each at most once.
type chunkSource struct {
	*Scanner
	piece
	// remember is false for a scan so large that it could only churn the cache.
	remember bool
	fields   []expr.Field
	arrays   []arrow.Array
}

func (c *chunkSource) batch(ctx context.Context, reader *datafile.Reader, fields []expr.Field) (vec.Batch, error) {
	b := vec.Batch{Rows: int(c.rows()), Columns: make([]arrow.Array, len(fields))}
	var missing []expr.Field
	var places []int
	for i, field := range fields {
		if b.Columns[i] = c.known(field); b.Columns[i] == nil {
			missing, places = append(missing, field), append(places, i)
		}
	}
	if len(missing) > 0 {
		arrays, err := reader.Read(ctx, c.group, missing)
		if err != nil {
			return b, err
		}
		for i, a := range arrays {
			b.Columns[places[i]] = a
			if c.remember {
				c.chunks.Set(c.key(missing[i]), a)
			}
		}
	}
	c.fields, c.arrays = fields, b.Columns
	return b, nil
}

func (c *chunkSource) known(field expr.Field) arrow.Array {
	if i := slices.IndexFunc(c.fields, func(f expr.Field) bool { return f.ID == field.ID }); i >= 0 {
		return c.arrays[i]
	}
	if c.chunks == nil {
		return nil
	}
	// The column may have been widened since it was cached.
	if a, ok := c.chunks.GetIfPresent(c.key(field)); ok && (a.DataType() == field.Type || arrow.TypeEqual(a.DataType(), field.Type)) {
		c.hits.Add(1)
		return a
	}
	c.misses.Add(1)
	return nil
}

func (c *chunkSource) key(field expr.Field) chunkKey {
	return chunkKey{c.file.ID, int32(c.group), field.ID}
}

// Evict drops a replaced file from the caches, where its past hits would keep it long.
func (s *Scanner) Evict(f *snapshot.File) {
	if _, known := s.footers.Invalidate(f.ID); !known || s.chunks == nil {
		return
	}
	for _, bounds := range f.Stats.Columns {
		for group := range int32(f.Groups) {
			s.chunks.Invalidate(chunkKey{f.ID, group, bounds.Leaf.Column})
		}
	}
}
