package scan

import (
	"context"
	"iter"
	"runtime"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/parallel"
	"flightd/internal/snapshot"
)

// lookahead is how many tasks run or wait ahead of their consumer.
func lookahead() int { return 3 * runtime.GOMAXPROCS(0) }

// measure notes the memory that some of a piece's columns need.
func (s *Scanner) measure(next piece, fields []column.Field) piece {
	stored := next.reader.StoredBytes(next.group, fields)
	next.storedBytes = stored
	next.plainBytes = next.reader.PlainBytes(next.file, next.group, fields)
	// While it is decoded, a chunk is also in memory as stored and as decompressed. That is brief, and is counted
	// only up to half of the pool, so that a scan can read any value that an upload could store.
	next.readingBytes = next.plainBytes + min(stored+next.plainBytes, s.memory.Size()/2)
	if s.store.Remote() {
		next.fetchedBytes = fetchedBytes(next.file, stored, len(fields))
	}
	return next
}

// readPieces calls read for each piece of a plan, and yields the results in order. read also returns the size of
// its result, which replaces the estimate.
//
// Memory is reserved for a piece before it is read, and released once its result is consumed. So a scan reads
// ahead only while memory is free, and otherwise waits for one piece at a time.
func readPieces[T any](ctx context.Context, s *Scanner, p *plan, read func(piece) (T, int64, error)) iter.Seq2[T, error] {
	type result struct {
		value T
		bytes int64
	}
	return func(yield func(T, error) bool) {
		memory := s.memory.Reserve(ctx, budget.Scans)
		defer memory.Release()
		admit := func(next piece, ahead bool) (bool, error) {
			bytes := next.readingBytes + next.fetchedBytes
			if admitted := (ahead || memory.Held() > 0) && memory.TryGrow(bytes); admitted || ahead {
				return admitted, nil
			}
			// A scan releases its memory before it waits, or waiting scans could fill the pool and block each
			// other.
			if p.Flush != nil {
				if err := p.Flush(); err != nil {
					return false, err
				}
			}
			memory.Release()
			return true, memory.Grow(ctx, bytes+min(p.KeptBytes, p.plainBytes))
		}
		window := lookahead()
		// With a limit and no filter, the first row groups are usually enough, so reading far ahead is wasted.
		if s.store.Remote() && (p.Limit == nil || p.Filter != nil) {
			window = max(window, remoteLookahead)
		}
		for r, err := range parallel.InOrderAdmitting(s.toRead(ctx, p, window), window, admit, func(next piece) (result, error) {
			value, bytes, err := read(next)
			memory.Adjust(bytes - next.readingBytes)
			return result{value, bytes + next.fetchedBytes}, err
		}) {
			if !yield(r.value, err) {
				return
			}
			memory.Adjust(-r.bytes)
		}
	}
}

// PlainBytes returns the decoded size of what a query reads.
func (s *Scanner) PlainBytes(ctx context.Context, files iter.Seq[*snapshot.File], q Query) (bytes int64, err error) {
	for next, err := range s.pieces(ctx, s.plan(ctx, files, q)) {
		if err != nil {
			return 0, err
		}
		bytes += next.plainBytes
	}
	return bytes, nil
}
