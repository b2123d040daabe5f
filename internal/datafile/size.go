package datafile

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/snapshot"
)

// PlainBytes returns the size of some fields in one row group of f, once they are decoded. Their
// stored size says nothing of that: a long value that repeats takes almost no room in a file.
//
// Where the index has no sizes, fields of varying width count as all that a row group can hold.
func (r *Reader) PlainBytes(f *snapshot.File, group int, fields []column.Field) (bytes int64) {
	rows, unknown := r.index.groups[group].Rows, false
	for _, field := range fields {
		if bits, fixed := bitWidth(field.Type); fixed {
			bytes += rows * bits / 8
		} else if column, found := r.position(field.ID); found {
			bytes, unknown = bytes+r.index.chunk(group, column).plainBytes, !r.index.hasSizes
		}
	}
	if !unknown {
		return bytes
	}
	varying := f.PlainBytes
	for _, field := range r.index.fields {
		bits, _ := bitWidth(field.Type)
		varying -= f.Rows * bits / 8
	}
	// A row group exceeds GroupBytes only if it has one row.
	return bytes + max(min(varying, GroupBytes), varying/int64(f.Groups), r.StoredBytes(group, fields))
}

func bitWidth(t arrow.DataType) (bits int64, fixed bool) {
	if t, fixed := t.(arrow.FixedWidthDataType); fixed {
		return int64(t.BitWidth()), true
	}
	return 0, false
}
