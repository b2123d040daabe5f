package recorder

import (
	"context"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/maypok86/otter/v2"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/scan"
)

const (
	// sampleRows is the most rows that a column's sample has, on average.
	sampleRows = 1 << 15
	// readRows bounds the rows of the row groups that it is drawn from.
	readRows = 1 << 24
)

// sampler draws even samples of columns. It caches them by file, so after a commit it reads only what is new.
type sampler struct {
	scanner *scan.Scanner
	cache   *otter.Cache[sampleKey, fileSample]
}

type sampleKey struct {
	file snapshot.FileID
	leaf column.Leaf
}

// fileSample is the values of one in stride of a file's rows, when so many were deleted.
type fileSample struct {
	stride, deleted int64
	values          []value.Value
}

func newSampler(scanner *scan.Scanner, maxBytes int64) sampler {
	const entryBytes = 160
	return sampler{scanner, otter.Must(&otter.Options[sampleKey, fileSample]{
		MaximumWeight: uint64(maxBytes),
		Weigher:       func(_ sampleKey, s fileSample) uint32 { return uint32(entryBytes + bytesOf(s.values)) },
	})}
}

// Evict forgets the values of a removed file.
func (s sampler) Evict(f *snapshot.File) {
	for _, bounds := range f.Stats.Columns {
		s.cache.Invalidate(sampleKey{f.ID, bounds.Leaf})
	}
}

// Quantiles returns the sorted, even sample of an orderable column's non-null values by which filters are ranked: the
// value of rank r is at r times its length. Long texts are shortened. The table must be pinned.
func (s sampler) Quantiles(ctx context.Context, table *snapshot.Snapshot, c column.Column) (all []value.Value, err error) {
	// The stride is a power of two, so that it seldom changes as the table grows.
	stride := int64(1) << bits.Len64(uint64(table.Totals.LiveRows/sampleRows))
	var toRead []*snapshot.File
	read := map[snapshot.FileID][]value.Value{}
	for file := range table.Files() {
		if cached, ok := s.cache.GetIfPresent(sampleKey{file.ID, c.Leaf}); ok && cached.stride == stride && cached.deleted == file.DeletedRows() {
			all = append(all, cached.values...)
		} else if rows := pickRows(file, stride); !rows.IsEmpty() {
			toRead = append(toRead, file.Only(rows))
		}
	}
	at, _ := table.Schema.Index(c.Leaf.Column)
	query := scan.Query{Fields: table.Schema.Fields()[at : at+1], ReadOnce: true}
	err = s.scanner.RunByFile(ctx, slices.Values(toRead), query, func(file *snapshot.File, b vec.Batch) error {
		a, values := vec.Child(b.Columns[0], c.Path), read[file.ID]
		for row := range b.Rows {
			if v := value.View(a, row); !v.IsNull() {
				values = append(values, shortened(v))
			}
		}
		read[file.ID] = values
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, file := range toRead {
		values := slices.Clone(read[file.ID])
		s.cache.Set(sampleKey{file.ID, c.Leaf}, fileSample{stride, table.File(file.ID).DeletedRows(), values})
		all = append(all, values...)
	}
	slices.SortFunc(all, value.Compare)
	return all, nil
}

// pickRows picks each row of a file with a chance of 1/stride, and the same rows each time. In a large table it takes
// only every few row groups, and that many times more rows of each.
func pickRows(f *snapshot.File, stride int64) *roaring.Bitmap {
	random, rows := rand.New(rand.NewPCG(uint64(f.ID), 0)), roaring.New()
	groupStride := max(1, stride/(readRows/sampleRows))
	groups, step := int64(max(f.Groups, 1)), stride/groupStride
	for group := random.Int64N(groupStride); group < groups; group += groupStride {
		for start, end := f.Rows*group/groups, f.Rows*(group+1)/groups; start < end; start += step {
			if row := start + random.Int64N(step); row < end {
				rows.Add(uint32(row))
			}
		}
	}
	return rows
}
