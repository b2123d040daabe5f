package rewrite

import (
	"encoding/binary"
	"math/bits"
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
	// fetchOrigins is set if tasks made the files. It reads the origins from their row maps.
	fetchOrigins func() error
	// room is how many more bytes of ids may stay in memory.
	room  int64
	spill spill.Files
}

// An origin says where the rows of a new row group came from. A task stores its exported fields.
type origin struct {
	File     snapshot.FileID
	FirstRow uint32
	// Low is the least id. Deltas has a varint for each row: the difference of its id from the one
	// before, or from Low. It is nil if it was spilled.
	Low    uint64
	Deltas []byte

	high    uint64
	spilled spill.Extent
}

// load reads Deltas back if it was spilled.
func (o *origin) load() (err error) {
	if o.Deltas == nil {
		o.Deltas, err = o.spilled.Read(nil)
	}
	return err
}

// ids yields the ids of the rows, as far as Deltas is well formed.
func (o *origin) ids(yield func(uint64) bool) {
	for id, rest := o.Low, o.Deltas; ; {
		delta, n := binary.Varint(rest)
		if id += uint64(delta); n <= 0 || !yield(id) {
			return
		}
		rest = rest[n:]
	}
}

func newResult(files []*snapshot.File, tempDir string, room int64) *Result {
	r := &Result{room: room, spill: spill.Files{Dir: tempDir}}
	var next uint64
	for _, f := range files {
		r.inputs, next = append(r.inputs, input{f, next}), next+uint64(f.Rows)
	}
	return r
}

// record notes the ids of the rows of a new row group.
func (r *Result) record(file snapshot.FileID, firstRow int64, ids []uint64) (err error) {
	o := origin{File: file, FirstRow: uint32(firstRow), Low: slices.Min(ids), high: slices.Max(ids)}
	deltas := encodeDeltas(o.Low, ids)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.room -= int64(cap(deltas)); r.room >= 0 {
		o.Deltas = deltas
	} else if o.spilled, err = r.spill.Put(deltas); err != nil {
		return err
	}
	r.origins = append(r.origins, o)
	return nil
}

// encodeDeltas returns the varints of an origin. It does not branch on their lengths up to four bytes, which are random.
func encodeDeltas(last uint64, ids []uint64) []byte {
	deltas := make([]byte, 0, 4*len(ids))
	for _, id := range ids {
		delta := int64(id - last)
		last = id
		if u := uint64(delta<<1 ^ delta>>63); u < 1<<28 {
			more := uint(bits.Len64(u|1)-1) / 7
			word := u&0x7F | u<<1&0x7F00 | u<<2&0x7F0000 | u<<3&0x7F000000 | 0x808080>>(24-8*more&31)
			deltas = binary.LittleEndian.AppendUint32(deltas, uint32(word))[:len(deltas)+1+int(more)]
		} else {
			deltas = binary.AppendVarint(deltas, delta)
		}
	}
	return slices.Clone(deltas)
}

// Carry maps rows of the input files to the same rows in the new files, so that a commit can keep
// the deletes that were made during the rewrite. It ignores other files, and rows that were not
// copied. It is safe for concurrent use.
func (r *Result) Carry(deleted map[snapshot.FileID]*roaring.Bitmap) (map[snapshot.FileID]*roaring.Bitmap, error) {
	carried := map[snapshot.FileID]*roaring.Bitmap{}
	wanted, lowBits := r.idSet(deleted)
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
		if o.high < low || high < o.Low {
			continue
		}
		if err := o.load(); err != nil {
			return nil, err
		}
		next := o.FirstRow
		for id := range o.ids {
			if next++; !lowBits[uint16(id)] || !wanted.Contains(id) {
				continue
			}
			if carried[o.File] == nil {
				carried[o.File] = roaring.New()
			}
			carried[o.File].Add(next - 1)
		}
	}
	return carried, nil
}

// idSet returns the ids of the given rows. It also returns the set of their low 16 bits, which rules
// out most other ids faster than the bitmap does.
func (r *Result) idSet(rows map[snapshot.FileID]*roaring.Bitmap) (*roaring64.Bitmap, *[1 << 16]bool) {
	ids, lowBits := roaring64.New(), new([1 << 16]bool)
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
			lowBits[uint16(id)] = true
			return true
		})
	}
	return ids, lowBits
}

// Close frees the map of rows. Carry must not be called after it.
func (r *Result) Close() { r.spill.Close() }
