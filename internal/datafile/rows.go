package datafile

import (
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"

	"flightd/internal/vec"
)

// decodeRows returns the rows that Options names. It decodes the stored values only as far as the last that they take, unpacks
// only their own dictionary indices, and converts only their own values.
func (d *decoder) decodeRows(p *page, t arrow.DataType) (vec.Column, error) {
	l, positions, valid := standardLeaf(t), d.positionsOfRows(p), vec.Bits{Bytes: p.valid}.Take(d.Rows)
	var stored [][]byte
	var count int
	if p.encoding == parquet.Encodings.RLEDict {
		readIndicesAt(positions, &p.data)
		stored, count = d.readEntries(p.entries, l)
	} else {
		if count = 1; len(positions) > 0 {
			count += int(slices.Max(positions))
		}
		stored = d.readValues(p.encoding, &p.data, l, count)
		if p.encoding == parquet.Encodings.DeltaLengthByteArray {
			if err := p.compressed.Until(p.compressed.Len() - len(p.data.rest) + int(d.offsets[count])); err != nil {
				return vec.Column{}, err
			}
		} else if l.width > 0 {
			stored[0] = stored[0][:count*l.width]
		}
	}
	if valid != nil {
		if l.physical == parquet.Types.Boolean {
			count = 8 * len(stored[0]) // The empty value follows the last byte.
		}
		for i, position := range positions {
			positions[i] = int32(count) ^ (position^int32(count))&-int32(valid[i>>3]>>(i&7)&1)
		}
		stored, count = d.addEmpty(stored, l), count+1
	}
	defer d.converted.Reset()
	arena := d.Arena
	if l.convert != nil {
		arena = &d.converted
	}
	taken := vec.TakeIn(arena, array.MakeFromData(vec.NewData(l.arrowType(), count, nil, stored)), positions)
	buffers := l.fromParquet(d.Arena, t, len(positions), valueBuffers(taken.Data()))
	return vec.ColumnOf(array.MakeFromData(vec.NewData(t, len(positions), valid, buffers))), nil
}

// positionsOfRows returns the place of each wanted row among the page's valid ones. A null gets that of some valid row.
func (d *decoder) positionsOfRows(p *page) []int32 {
	positions := reuse(&d.selected, len(d.Rows))
	if p.valid == nil {
		copy(positions, d.Rows)
		return positions
	}
	before, count := reuse(&d.ranks, len(p.valid)), int32(0)
	for i, octet := range p.valid {
		before[i], count = count, count+int32(bits.OnesCount8(octet))
	}
	for i, row := range d.Rows {
		positions[i] = min(before[row>>3]+int32(bits.OnesCount8(p.valid[row>>3]&(1<<(row&7)-1))), int32(p.count-1))
	}
	return positions
}
