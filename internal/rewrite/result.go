package rewrite

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"flightd/internal/snapshot"
	"flightd/internal/spill"
)

// Result is a finished rewrite. Its owner calls Close.
type Result struct {
	// Files are in order of id, with Partition and Cluster set.
	Files []*snapshot.File

	inputs []input
	mu     sync.Mutex // guards origins and room while the rewrite runs
	// origins has an entry for each new row group.
	origins []origin
	// fetchOrigins is set where they are still in the store, as other machines made the files.
	fetchOrigins func() error
	// room is how many more bytes of ids may stay in memory.
	room  int64
	spill spill.Files
}

// An origin says where the rows of a new row group came from.
type origin struct {
	file      snapshot.FileID
	firstRow  uint32
	low, high uint64
	// deltas holds each id's difference from the one before, as varints. If it is nil, they
	// are in a temporary file.
	deltas  []byte
	spilled spill.Extent
}

func newResult(files []*snapshot.File, tempDir string, room int64) *Result {
	r := &Result{room: room, spill: spill.Files{Dir: tempDir}}
	var next uint64
	for _, f := range files {
		r.inputs, next = append(r.inputs, input{f, next}), next+uint64(f.Rows)
	}
	return r
}

func (r *Result) record(file snapshot.FileID, firstRow int64, ids []uint64) (err error) {
	o := origin{file: file, firstRow: uint32(firstRow), low: slices.Min(ids), high: slices.Max(ids)}
	deltas, last := make([]byte, 0, 3*len(ids)), o.low
	for _, id := range ids {
		deltas, last = binary.AppendVarint(deltas, int64(id-last)), id
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.room -= int64(cap(deltas)); r.room >= 0 {
		o.deltas = deltas
	} else if o.spilled, err = r.spill.Put(deltas); err != nil {
		return err
	}
	r.origins = append(r.origins, o)
	return nil
}

// Carry maps rows of the input files to the same rows in the new files. It ignores other files,
// and rows that were not copied. It is safe for concurrent use.
func (r *Result) Carry(deleted map[snapshot.FileID]*roaring.Bitmap) (map[snapshot.FileID]*roaring.Bitmap, error) {
	carried := map[snapshot.FileID]*roaring.Bitmap{}
	wanted, sieve := r.idSet(deleted)
	if wanted.IsEmpty() {
		return carried, nil
	}
	if r.fetchOrigins != nil {
		if err := r.fetchOrigins(); err != nil {
			return nil, err
		}
	}
	low, high := wanted.Minimum(), wanted.Maximum()
	for _, o := range r.origins {
		if o.high < low || high < o.low {
			continue
		}
		deltas := o.deltas
		if deltas == nil {
			var err error
			if deltas, err = o.spilled.Read(nil); err != nil {
				return nil, err
			}
		}
		for row, id := o.firstRow, o.low; len(deltas) > 0; row++ {
			delta, n := binary.Varint(deltas)
			if id, deltas = id+uint64(delta), deltas[n:]; !sieve[uint16(id)] || !wanted.Contains(id) {
				continue
			}
			if carried[o.file] == nil {
				carried[o.file] = roaring.New()
			}
			carried[o.file].Add(row)
		}
	}
	return carried, nil
}

// idSet returns the ids of the given rows, and a quicker test of their low bits.
func (r *Result) idSet(rows map[snapshot.FileID]*roaring.Bitmap) (*roaring64.Bitmap, *[1 << 16]bool) {
	ids, sieve := roaring64.New(), new([1 << 16]bool)
	for _, in := range r.inputs {
		if rows[in.ID] == nil {
			continue
		}
		rows[in.ID].Iterate(func(row uint32) bool {
			if int64(row) >= in.Rows {
				return false
			}
			id := in.firstID + uint64(row)
			ids.Add(id)
			sieve[uint16(id)] = true
			return true
		})
	}
	return ids, sieve
}

// Close frees the map of rows. Carry must not be called after it.
func (r *Result) Close() { r.spill.Close() }
