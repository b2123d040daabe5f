package snapshot

import (
	"cmp"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/value"
	"flightd/skip"
)

// TableID and FileID are drawn from one rising sequence, and never reused.
type (
	TableID uint64
	FileID  uint64
)

// DataDir is the folder of the store that holds every table's folder.
const DataDir = "tables"

// Dir returns the folder of a table's files.
func (t TableID) Dir() string { return fmt.Sprintf("%s/%d", DataDir, t) }

// Path returns the place of one of a table's files.
func (t TableID) Path(file FileID) string { return fmt.Sprintf("%s/%d.parquet", t.Dir(), file) }

// ParsePath is the inverse of Path, and of an Index's.
func ParsePath(path string) (table TableID, file FileID, ok bool) {
	_, err := fmt.Sscanf(path, DataDir+"/%d/%d.", &table, &file)
	return table, file, err == nil && (table.Path(file) == path || table.indexPath(file) == path)
}

// File describes one Parquet file as a version sees it. It is immutable once in an Edit.
type File struct {
	Table TableID `cbor:"1,keyasint"`
	ID    FileID  `cbor:"2,keyasint"`
	// Rows counts deleted rows too. INVARIANT: 0 < Rows < 2^32, as Deleted holds uint32s.
	Rows int64 `cbor:"3,keyasint"`
	// Bytes is the size on disk, and PlainBytes about the size when decoded.
	Bytes      int64 `cbor:"4,keyasint"`
	PlainBytes int64 `cbor:"5,keyasint"`
	// Groups counts the row groups.
	Groups int    `cbor:"6,keyasint"`
	Footer Footer `cbor:"7,keyasint"`
	// Stats covers deleted rows too, so it bounds the live ones.
	Stats *skip.Stats `cbor:"8,keyasint"`
	// Partition is the file's one value of the partition columns, as value.AppendKey encodes
	// it. It is empty in a table without partitions.
	Partition value.Key `cbor:"9,keyasint,omitempty"`
	// Cluster is nil for a file whose rows are in arrival order.
	Cluster *Cluster `cbor:"10,keyasint,omitempty"`
	// Deleted holds the positions of deleted rows, or is nil if there are none.
	Deleted *roaring.Bitmap `cbor:"11,keyasint,omitempty"`
	// Compatibility has an entry for each column that has anything to record.
	Compatibility []Compatibility `cbor:"12,keyasint,omitempty"`
}

// Footer locates the end of a file, which holds the checksums of all the rest.
type Footer struct {
	Bytes    int64  `cbor:"1,keyasint"`
	Checksum uint32 `cbor:"2,keyasint"`
}

// Path returns the file's place in the store.
func (f *File) Path() string { return f.Table.Path(f.ID) }

// DeletedRows counts the rows that are in the file but not in the table.
func (f *File) DeletedRows() int64 {
	if f.Deleted == nil {
		return 0
	}
	return int64(f.Deleted.GetCardinality())
}

// LiveRows counts the rows that a scan returns.
func (f *File) LiveRows() int64 { return f.Rows - f.DeletedRows() }

// Live returns the positions of the rows that are not deleted, in a new bitmap.
func (f *File) Live() *roaring.Bitmap {
	return roaring.Flip(cmp.Or(f.Deleted, roaring.New()), 0, uint64(f.Rows))
}

// DeletedIn counts the deleted rows in [from, to).
func (f *File) DeletedIn(from, to int64) int64 {
	if f.Deleted == nil {
		return 0
	}
	return int64(f.Deleted.CardinalityInRange(uint64(from), uint64(to)))
}

// LiveIn lists the rows in [from, to) that are not deleted. from, to and the result count from the file's row
// first, which is usually the start of a row group. The result is never nil.
func (f *File) LiveIn(first, from, to int64) []int32 {
	deleted := f.DeletedIn(first+from, first+to)
	rows, row := make([]int32, 0, to-from-deleted), from
	// Visit whichever rows are fewer, unless there are too few to pay for another bitmap.
	if deleted > max((to-from)/2, 1024) {
		live := roaring.New()
		live.AddRange(uint64(first+from), uint64(first+to))
		live.AndNot(f.Deleted)
		for position := range roaring.Values(live) {
			rows = append(rows, int32(int64(position)-first))
		}
		return rows
	}
	keepUntil := func(end int64) {
		for ; row < end; row++ {
			rows = append(rows, int32(row))
		}
	}
	if deleted > 0 {
		gaps := f.Deleted.Iterator()
		gaps.AdvanceIfNeeded(uint32(first + from))
		for range deleted {
			keepUntil(int64(gaps.Next()) - first)
			row++
		}
	}
	keepUntil(to)
	return rows
}

// LiveAmong removes the deleted ones from some ascending rows, which count from the file's row first.
func (f *File) LiveAmong(first int64, rows []int32) []int32 {
	if f.Deleted == nil || len(rows) == 0 {
		return rows
	}
	deleted, next, kept := f.Deleted.Iterator(), int64(-1), rows[:0]
	for i, row := range rows {
		position := first + int64(row)
		if next < position {
			if deleted.AdvanceIfNeeded(uint32(position)); !deleted.HasNext() {
				return append(kept, rows[i:]...)
			}
			next = int64(deleted.PeekNext())
		}
		if next != position {
			kept = append(kept, row)
		}
	}
	return kept
}

// Without returns the file with these rows deleted too.
func (f *File) Without(rows *roaring.Bitmap) *File {
	if rows == nil || rows.IsEmpty() {
		return f
	}
	less := *f
	if f.Deleted == nil {
		less.Deleted = rows
	} else {
		less.Deleted = roaring.Or(f.Deleted, rows)
	}
	return &less
}

// Only returns the file with all but these rows deleted.
func (f *File) Only(rows *roaring.Bitmap) *File {
	return f.Without(roaring.Flip(rows, 0, uint64(f.Rows)))
}
