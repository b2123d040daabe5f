package skip

import (
	"encoding/binary"
	"math"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/value"
)

// formatVersion is the first byte of encoded Stats. Uvarints follow: the rows, the number of
// columns, and for each its id, node, nulls and NaNs, and then Min and Max as value encodes them.
const formatVersion = 1

// minBoundsBytes is the size of the shortest encoded Bounds.
const minBoundsBytes = 6

var errDamaged = fault.Corrupt("stored statistics are damaged")

// MarshalBinary returns the stored form of s.
func (s *Stats) MarshalBinary() ([]byte, error) {
	data := append(make([]byte, 0, 16+24*len(s.Columns)), formatVersion)
	data = appendCounts(data, s.Rows, int64(len(s.Columns)))
	for i := range s.Columns {
		b := &s.Columns[i]
		data = appendCounts(data, int64(uint32(b.Leaf.Column)), b.Leaf.Node, b.Nulls, b.NaNs)
		data = b.Max.Append(b.Min.Append(data))
	}
	return data, nil
}

func appendCounts(dst []byte, counts ...int64) []byte {
	for _, n := range counts {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

// UnmarshalBinary reverses MarshalBinary. It keeps no reference to data.
func (s *Stats) UnmarshalBinary(data []byte) error {
	if len(data) == 0 {
		return errDamaged
	}
	if data[0] != formatVersion {
		return fault.Corrupt("stored statistics have format %d, and this flightd reads format %d: they are damaged, or need a newer flightd", data[0], formatVersion)
	}
	d := decoder{rest: data[1:]}
	rows := d.count(math.MaxInt64)
	columns := make([]Bounds, d.count(int64(len(data)/minBoundsBytes)))
	for i := range columns {
		b := &columns[i]
		b.Leaf = column.Leaf{Column: int32(d.count(math.MaxUint32)), Node: d.count(math.MaxInt64)}
		b.Nulls = d.count(rows)
		b.NaNs = d.count(rows - b.Nulls)
		b.Min, b.Max = d.value(), d.value()
	}
	if d.failed || len(d.rest) > 0 {
		return errDamaged
	}
	*s = Stats{Rows: rows, Columns: columns}
	return nil
}

// decoder remembers a failure, so that its caller checks once.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) count(limit int64) int64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 || n > uint64(limit) {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return int64(n)
}

func (d *decoder) value() value.Value {
	v, rest, err := value.Decode(d.rest)
	d.rest, d.failed = rest, d.failed || err != nil
	return v
}
