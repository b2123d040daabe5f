package datafile

import (
	"bytes"
	"math"
	"math/bits"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/skip"
)

// maxCodedRows is the most rows whose dictionary is sure to have 16-bit codes, with one to spare for nulls.
const maxCodedRows = math.MaxUint16

var narrowTypes = [...]arrow.DataType{
	1: arrow.PrimitiveTypes.Int8, 2: arrow.PrimitiveTypes.Int16, 4: arrow.PrimitiveTypes.Int32, 8: arrow.PrimitiveTypes.Int64,
}

// narrowWidth returns the bytes in the narrowest signed integer that holds what a column stores in a row group. That is
// at most the type's own width. It returns 0 where the values are no integers of up to 64 bits.
func narrowWidth(field column.Field, stats *skip.Stats) int {
	b, unit := stats.Of(column.Leaf{Column: field.ID}), value.UnitOf(field.Type)
	if !b.Min.IsExact() || !b.Max.IsExact() || field.Type.ID() == arrow.BOOL {
		return 0
	}
	least, greatest := unit.Count(b.Min, value.Floor), unit.Count(b.Max, value.Floor)
	if !least.FitsInt64() || !greatest.FitsInt64() {
		return 0
	}
	magnitude := max(^int64(least.Words()[0]), int64(greatest.Words()[0]))
	width := 1
	for bits.Len64(uint64(magnitude)) >= 8*width {
		width *= 2
	}
	return min(width, vec.Width(field.Type))
}

// EncodedBytes estimates the size of some fields in one row group of f, as ReadEncoded returns them.
func (r *Reader) EncodedBytes(f *snapshot.File, group int, fields []column.Field) (bytes int64) {
	g := r.index.groups[group]
	var plain []column.Field
	for _, field := range fields {
		if at, found := r.position(field.ID); !found || !arrow.TypeEqual(r.index.fields[at].Type, field.Type) {
			plain = append(plain, field)
		} else if width := narrowWidth(field, g.Stats); width > 0 {
			bytes += g.Rows * int64(width)
		} else if c := r.index.chunk(group, at); parquet.Encoding(c.encoding) == parquet.Encodings.RLEDict {
			bytes += 2*g.Rows + int64(c.entriesTo-c.entriesFrom)
		} else {
			plain = append(plain, field)
		}
	}
	return bytes + r.PlainBytes(f, group, plain)
}

// decodeEncoded returns all of a page's rows. width is their narrowWidth. Integers never stay as codes, which would save
// little and cost every sum a look-up.
func (d *decoder) decodeEncoded(p *page, t arrow.DataType, width int) vec.Column {
	switch {
	case width == 1:
		return decodeNarrow[int8](d, p, t)
	case width == 2:
		return decodeNarrow[int16](d, p, t)
	case width == 4:
		return decodeNarrow[int32](d, p, t)
	case width == 8:
		return decodeNarrow[int64](d, p, t)
	case p.encoding == parquet.Encodings.RLEDict && p.rows <= maxCodedRows:
		return d.decodeCodes(p, t)
	}
	return vec.ColumnOf(d.decodePlain(d.Arena, p, t))
}

// decodeNarrow returns integers that fit T. The column is plain if T is as wide as its type.
func decodeNarrow[T signed](d *decoder, p *page, t arrow.DataType) vec.Column {
	width, l := int(unsafe.Sizeof(T(0))), standardLeaf(t)
	values := vec.Alloc[T](d.Arena, p.rows)
	if p.encoding == parquet.Encodings.DeltaBinaryPacked && l.keepsUnit() && width <= l.width {
		readDeltas(values[:p.count], &p.data)
		spread(values, p, 0)
	} else {
		defer d.wide.Reset()
		wide, stride := vec.View[T](vec.FixedBytes(d.decodePlain(&d.wide, p, t).Data())), vec.Width(t)/width
		for i := range values {
			values[i] = wide[i*stride]
		}
	}
	narrow := narrowTypes[width]
	if width == vec.Width(t) {
		narrow = t
	}
	return vec.Column{Type: t, Values: vec.NewFixed(narrow, bytes.Clone(p.valid), values)}
}

// decodeCodes returns a page's indices and its dictionary. Nulls get an empty entry, so that decoding
// puts no other row's value under them.
func (d *decoder) decodeCodes(p *page, t arrow.DataType) vec.Column {
	l, codes := standardLeaf(t), vec.Alloc[uint16](d.Arena, p.rows)
	readIndices(codes[:p.count], &p.data)
	stored, count := d.readEntries(p.entries, l)
	if p.valid != nil {
		spread(codes, p, uint16(count))
		stored, count = d.addEmpty(stored, l), count+1
	}
	entries := vec.NewData(t, count, nil, d.copyOut(d.Arena, l, l.fromParquet(d.Arena, t, count, stored)))
	return vec.Column{Type: t, Values: vec.NewFixed(arrow.PrimitiveTypes.Uint16, bytes.Clone(p.valid), codes), Entries: array.MakeFromData(entries)}
}

// spread moves a page's valid values from the front of values to their rows, and gives the other rows empty.
func spread[T signed | uint16](values []T, p *page, empty T) {
	next := p.count - 1
	for row := len(values) - 1; row > next; row-- {
		bit := int(p.valid[row>>3] >> (row & 7) & 1)
		values[row] = empty ^ (values[max(next, 0)]^empty)&-T(bit)
		next -= bit
	}
}
