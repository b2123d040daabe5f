package skip

import (
	"encoding/binary"
	"math"
	"slices"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/value"
)

// The first byte of encoded Stats is one of these formats. Uvarints follow: the rows, the number of columns, and for
// each its id, node, nulls and NaNs, and then Min, Max and perhaps Sum as value encodes them.
const (
	formatWithoutSums = 1
	formatVersion     = 2
)

// minBoundsBytes is the size of the shortest encoded Bounds.
const minBoundsBytes = 6

var errDamaged = fault.Corrupt("stored statistics are damaged")

// MarshalBinary returns the stored form of s.
func (s *Stats) MarshalBinary() ([]byte, error) {
	data := append(make([]byte, 0, 16+32*len(s.Columns)), formatWithoutSums)
	if slices.ContainsFunc(s.Columns, func(b Bounds) bool { return !b.Sum.IsNull() }) {
		data[0] = formatVersion
	}
	data = appendCounts(data, s.Rows, int64(len(s.Columns)))
	for i := range s.Columns {
		b := &s.Columns[i]
		data = appendCounts(data, int64(uint32(b.Leaf.Column)), b.Leaf.Node, b.Nulls, b.NaNs)
		if data = b.Max.Append(b.Min.Append(data)); data[0] != formatWithoutSums {
			data = b.Sum.Append(data)
		}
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
	if data[0] != formatVersion && data[0] != formatWithoutSums {
		return fault.Corrupt("stored statistics have format %d, and this flightd reads formats up to %d: they are damaged, or need a newer flightd", data[0], formatVersion)
	}
	d := decoder{rest: data[1:]}
	rows := d.count(math.MaxInt64)
	columns := make([]Bounds, d.count(int64(len(data)/minBoundsBytes)))
	for i := range columns {
		b := &columns[i]
		b.Leaf = column.Leaf{Column: int32(d.count(math.MaxUint32)), Node: int64(d.upTo(math.MaxUint64))}
		b.Nulls = d.count(rows)
		b.NaNs = d.count(rows - b.Nulls)
		if b.Min, b.Max = d.value(), d.value(); data[0] != formatWithoutSums {
			b.Sum = d.value()
		}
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

func (d *decoder) count(limit int64) int64 { return int64(d.upTo(uint64(limit))) }

func (d *decoder) upTo(limit uint64) uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 || n > limit {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) value() value.Value {
	v, rest, err := value.Decode(d.rest)
	d.rest, d.failed = rest, d.failed || err != nil
	return v
}
