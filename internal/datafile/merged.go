package datafile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

const (
	// RemoteGapBytes is the most that a merged read fetches and discards to save a request. A
	// connection to an object store moves about that in a third of the wait for the first byte.
	RemoteGapBytes = 512 << 10
	// ExtentBytes is the size past which two requests at once beat one.
	ExtentBytes = 4 << 20
	// maxExtentsAtOnce bounds the requests of one call.
	maxExtentsAtOnce = 16
)

// extent is a range of the file that is fetched once, by the first read that needs it.
type extent struct {
	from, to int64
	once     sync.Once
	data     []byte
	err      error
}

// Merged returns a reader of some fields in some row groups, for a store whose requests are slow.
// Chunks that are near each other share a request, which is made when one of them is first read.
// The reader holds all that it has fetched. Its calls must share one context.
func (r *Reader) Merged(groups []int, fields []column.Field) *Reader {
	merged := *r
	merged.extents = sync.OnceValue(func() (extents []*extent) {
		var chunks []*chunk
		for _, field := range fields {
			if column, found := r.position(field.ID); found {
				for _, group := range groups {
					chunks = append(chunks, r.index.chunk(group, column))
				}
			}
		}
		slices.SortFunc(chunks, func(a, b *chunk) int { return cmp.Compare(a.offset, b.offset) })
		var last *extent
		for _, c := range slices.Compact(chunks) {
			if last == nil || c.offset-last.to > RemoteGapBytes || c.end()-last.from > ExtentBytes {
				last = &extent{from: c.offset}
				extents = append(extents, last)
			}
			last.to = c.end()
		}
		return extents
	})
	return &merged
}

// GroupsPerRead returns how many of a file's row groups take about this many bytes, and at least 1.
func GroupsPerRead(f *snapshot.File, bytes int64) int {
	return int(max(1, bytes*int64(f.Groups)/max(f.Bytes-f.Footer.Bytes, 1)))
}

// MergedRange is Merged for count row groups from first, or as many as there are.
func (r *Reader) MergedRange(first, count int, fields []column.Field) *Reader {
	var groups []int
	for group := first; group < min(first+count, len(r.index.groups)); group++ {
		groups = append(groups, group)
	}
	return r.Merged(groups, fields)
}

// Fetch makes all the requests of a merged reader now, so that its reads do not wait.
func (r *Reader) Fetch(ctx context.Context) error { return r.load(ctx, r.extents()) }

func (r *Reader) load(ctx context.Context, extents []*extent) error {
	var group errgroup.Group
	group.SetLimit(maxExtentsAtOnce)
	for _, e := range extents {
		group.Go(func() error {
			e.once.Do(func() {
				defer fault.Recover(&e.err)
				e.err = r.fetch(ctx, r.groupAt(e.to-1), reuse(&e.data, int(e.to-e.from)), e.from)
			})
			return e.err
		})
	}
	return group.Wait()
}

func (r *Reader) groupAt(offset int64) groupName {
	at, _ := slices.BinarySearchFunc(r.index.chunks, offset, func(c chunk, offset int64) int { return cmp.Compare(c.end()-1, offset) })
	return groupName(at / len(r.index.fields))
}

// readMerged serves the requests, which are in file order, that lie in extents. It returns the rest.
func (r *Reader) readMerged(ctx context.Context, d *decoder, group int, requests []request, columns []vec.Column) (rest []request, err error) {
	all, within := r.extents(), map[*extent][]request{}
	for _, q := range requests {
		at, _ := slices.BinarySearchFunc(all, q.end(), func(e *extent, end int64) int { return cmp.Compare(e.to, end) })
		if at < len(all) && all[at].from <= q.offset {
			within[all[at]] = append(within[all[at]], q)
		} else {
			rest = append(rest, q)
		}
	}
	if err := r.load(ctx, slices.Collect(maps.Keys(within))); err != nil {
		return nil, err
	}
	for e, requests := range within {
		if err := r.decodeAll(ctx, d, group, requests, e.data[requests[0].offset-e.from:], columns); err != nil {
			return nil, err
		}
	}
	return rest, nil
}
