// Package scan reads the rows of a snapshot that match a filter, and as little else as it can.
package scan

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"flightd/internal/budget"
	"flightd/internal/datafile"
	"flightd/internal/index"
	"flightd/internal/snapshot"
	"flightd/internal/store"
)

// arrayOverheadBytes is about what a cached array costs beside its buffers.
const arrayOverheadBytes = 512

// Scanner reads data files through two caches, whose admission by frequency keeps one large
// scan from flushing what is hot. It is safe for concurrent use.
type Scanner struct {
	// SpillDir is where Top puts rows that do not fit in memory. Set it before use.
	SpillDir string
	// Indexes, if set, returns a table's index files. Set it before use.
	Indexes func(snapshot.TableID) []*snapshot.Index

	store   store.Store
	budget  *budget.Budget
	memory  *budget.Pool
	footers *otter.Cache[snapshot.FileID, *datafile.Reader]
	// chunks is nil where decoded data is not cached.
	chunks       *otter.Cache[chunkKey, *chunk]
	chunkBytes   atomic.Int64
	hits, misses atomic.Int64
	backlog      *backlog

	indexReader index.Reader
	// damaged holds the index files that must not be used.
	damaged sync.Map
}

// Files are immutable and their ids are never reused, so no entry goes stale.
type chunkKey struct {
	file          snapshot.FileID
	group, column int32
}

// New returns a scanner whose cache of decoded data holds at most cacheBytes, and less while
// other work needs the memory.
func New(st store.Store, memory *budget.Budget, cacheBytes int64) *Scanner {
	footerBytes := memory.Calls.Size() / 4
	s := &Scanner{store: st, budget: memory, memory: memory.Calls, backlog: newBacklog(), indexReader: index.Reader{Store: st}}
	s.footers = otter.Must(&otter.Options[snapshot.FileID, *datafile.Reader]{
		MaximumWeight: uint64(footerBytes),
		Weigher:       func(_ snapshot.FileID, r *datafile.Reader) uint32 { return weight(r.MemoryBytes()) },
		Logger:        &otter.NoopLogger{},
	})
	if cacheBytes == 0 {
		return s
	}
	s.chunks = otter.Must(&otter.Options[chunkKey, *chunk]{
		MaximumWeight: 1,
		Weigher:       func(_ chunkKey, c *chunk) uint32 { return weight(c.bytes()) },
	})
	if st.Remote() { // The system caches the pages of a disk.
		s.indexReader.Cache = blockCache{s}
	}
	// Resizing resets the cache's frequency counts, so the size changes in large increments, and grows late.
	increment := footerBytes / 2
	memory.Watch(func(free int64) {
		size := max(1, min(cacheBytes, (free-footerBytes)/increment*increment))
		if now := s.chunkBytes.Load(); size < now || size > now+increment || size == cacheBytes && size != now {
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

// Evict drops a removed file from the caches. Its past hits would otherwise keep it there for long.
func (s *Scanner) Evict(f *snapshot.File) {
	if _, cached := s.footers.Invalidate(f.ID); !cached || s.chunks == nil {
		return
	}
	for _, bounds := range f.Stats.Columns {
		for group := range int32(f.Groups) {
			s.chunks.Invalidate(chunkKey{f.ID, group, bounds.Leaf.Column})
		}
	}
}

// KeepOnly drops every file from the caches that is not needed.
func (s *Scanner) KeepOnly(needed func(snapshot.FileID) bool) {
	known := map[snapshot.FileID]bool{}
	keeps := func(file snapshot.FileID) bool {
		if _, asked := known[file]; !asked {
			known[file] = needed(file)
		}
		return known[file]
	}
	for file := range s.footers.Keys() {
		if !keeps(file) {
			s.footers.Invalidate(file)
		}
	}
	if s.chunks == nil {
		return
	}
	for key := range s.chunks.Keys() {
		if !keeps(key.file) {
			s.chunks.Invalidate(key)
		}
	}
}
