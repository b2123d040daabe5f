package index

import (
	"io"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/snapshot"
	"flightd/internal/spill"
	"flightd/internal/value"
	"flightd/internal/vec"
)

const (
	// The top partBits of an entry choose its part. Parts are in order of bucket, and are sorted one at a time.
	partBits = 8
	// spillEntries is how many entries a part keeps in memory.
	spillEntries = 4096
)

// BuilderBytes is about the memory that a Builder needs for so many rows.
func BuilderBytes(rows int64) int64 {
	const scratchBytes = 1 << 20
	return scratchBytes + 8*min(2*rows, spillEntries<<partBits) + 3*8*rows>>partBits
}

// Builder makes one index file. The same row groups always give the same bytes.
type Builder struct {
	parts           [1 << partBits]part
	groups, entries int
	files           spill.Files

	key    []byte
	rows   []int32
	values []value.Value
	// seen is a hash set of the present row group's entries, each with its lowest bit set.
	seen []entry
}

type part struct {
	entries []entry
	spilled []spill.Extent
}

// NewBuilder returns a builder that spills to a folder. The caller must Close it.
func NewBuilder(spillDir string) *Builder { return &Builder{files: spill.Files{Dir: spillDir}} }

// Close frees the builder's temporary files.
func (b *Builder) Close() { b.files.Close() }

// Add takes the values of the next row group. A value has one entry for each row group, however many rows have it.
func (b *Builder) Add(a arrow.Array) error {
	rows := a.Len()
	b.rows, b.values = vec.AppendRows(b.rows[:0], rows), slices.Grow(b.values[:0], rows)[:rows]
	value.Load(a, b.rows, b.values)
	size := 2 << bits.Len(uint(rows))
	b.seen = slices.Grow(b.seen[:0], size)[:size]
	clear(b.seen)
	for _, v := range b.values {
		e := hash(v, &b.key)
		if !b.isNew(e) {
			continue
		}
		p := &b.parts[e>>(64-partBits)]
		p.entries, b.entries = append(p.entries, e|entry(uint16(b.groups))), b.entries+1
		if len(p.entries) == spillEntries {
			at, err := b.files.Put(vec.Raw(p.entries))
			if err != nil {
				return err
			}
			p.entries, p.spilled = p.entries[:0], append(p.spilled, at)
		}
	}
	b.groups++
	return nil
}

func (b *Builder) isNew(e entry) bool {
	for at := int(e >> groupBits); ; at++ {
		switch slot := &b.seen[at&(len(b.seen)-1)]; *slot {
		case e | 1:
			return false
		case 0:
			*slot = e | 1
			return true
		}
	}
}

// Write writes the file of x, and fills in its Buckets, Slots and Bytes. It may be called again.
func (b *Builder) Write(out io.Writer, x *snapshot.Index) error {
	x.Buckets, x.Bytes = b.entries/bucketEntries+1, 0
	x.Slots = b.entries/x.Buckets + b.entries/x.Buckets/spareShare + 1
	w := &pageWriter{out: out, index: x, page: make(page, pageBytes(x))}
	var all, sorted []entry
	var arena vec.Arena
	for i := range b.parts {
		all = all[:0]
		for _, at := range b.parts[i].spilled {
			data, err := at.Read(&arena)
			if err != nil {
				return err
			}
			all = append(all, vec.View[entry](data)...)
			arena.Reset()
		}
		all = append(all, b.parts[i].entries...)
		first := entry(i) << (64 - partBits)
		sorted = sortByBucket(sorted, all, first.bucket(x.Buckets), x.Buckets)
		for _, e := range sorted {
			if err := w.add(e); err != nil {
				return err
			}
		}
	}
	for w.count > 0 || w.number < x.Buckets {
		if err := w.flush(noBucket); err != nil {
			return err
		}
	}
	return nil
}

// sortByBucket is a counting sort of one part, whose lowest bucket is first. It reuses the memory of sorted.
func sortByBucket(sorted, entries []entry, first, buckets int) []entry {
	starts := make([]int, buckets>>partBits+3)
	for _, e := range entries {
		starts[e.bucket(buckets)-first+1]++
	}
	for i := 1; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	sorted = slices.Grow(sorted[:0], len(entries))[:len(entries)]
	for _, e := range entries {
		at := &starts[e.bucket(buckets)-first]
		sorted[*at] = e
		*at++
	}
	return sorted
}

// pageWriter takes entries in order of bucket.
type pageWriter struct {
	out           io.Writer
	index         *snapshot.Index
	page          page
	number, count int
}

func (w *pageWriter) add(e entry) error {
	for bucket := e.bucket(w.index.Buckets); w.number < bucket || w.count == w.index.Slots; {
		if err := w.flush(bucket); err != nil {
			return err
		}
	}
	w.page.put(w.count, e)
	w.count++
	return nil
}

func (w *pageWriter) flush(nextBucket int) error {
	x := w.index
	w.page.seal(x, w.number, w.count, nextBucket)
	x.Bytes += int64(len(w.page))
	_, err := w.out.Write(w.page)
	clear(w.page)
	w.number, w.count = w.number+1, 0
	return err
}
