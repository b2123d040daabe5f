package datafile

import (
	"bytes"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/klauspost/compress/s2"

	"flightd/internal/column"
	"flightd/internal/simd"
	"flightd/internal/vec"
	"flightd/skip"
)

// decoder holds the scratch memory of one Read. No array that it returns refers to it.
type decoder struct {
	Options
	// encoded is set for ReadEncoded.
	encoded                       bool
	stored, data, entries, values []byte
	offsets, indices, ranks       []int32
	selected                      []int32
	converted, wide               vec.Arena
}

func (d *decoder) release() {
	d.Options, d.encoded = Options{}, false
	decoders.put(d, cap(d.stored)+cap(d.data)+d.converted.Size()+d.wide.Size())
}

// decode returns the column in a chunk's bytes, which have padding capacity after them.
func (d *decoder) decode(ctx context.Context, c *chunk, stored []byte, field column.Field, stats *skip.Stats) (none vec.Column, _ error) {
	body, t, rows := stored[c.body:], field.Type, int(stats.Rows)
	if c.form == embeddedFile || c.form == exactCopy {
		m := standardLeaf
		if c.form == exactCopy {
			m = rawLeaf
		}
		a, err := readEmbedded(ctx, body, t, rows, m)
		if err != nil {
			return none, err
		}
		if d.Rows != nil {
			a = vec.TakeIn(d.Arena, a, d.Rows)
		}
		return vec.ColumnOf(a), nil
	}
	p := page{encoding: parquet.Encoding(c.encoding), data: cursor{body}, entries: stored[c.entriesFrom:c.entriesTo], rows: rows}
	if c.form == snappyPages {
		if err := d.decompress(&p); err != nil {
			return none, err
		}
	}
	switch p.valid, p.count = readLevels(&p.data, rows); {
	case p.count == 0:
		return vec.ColumnOf(vec.Nulls(t, d.count(rows))), nil
	case d.encoded:
		return d.decodeEncoded(&p, t, narrowWidth(field, stats)), nil
	case d.Rows != nil:
		return d.decodeRows(&p, t)
	}
	return vec.ColumnOf(d.decodePlain(d.Arena, &p, t)), nil
}

// page is a flat column's data page, decompressed and read as far as its values.
type page struct {
	encoding parquet.Encoding
	data     cursor
	// entries is the dictionary page, if there is one.
	entries []byte
	// count is how many of rows are valid. valid is nil if all are.
	rows, count int
	valid       []byte
	// compressed is where the rest of data comes from, if decompress left some.
	compressed simd.Snappy
}

// decompress decompresses a chunk's pages. Of strings that are wanted for some rows, it leaves the text to decodeRows.
func (d *decoder) decompress(p *page) (err error) {
	if len(p.entries) > 0 {
		var entries simd.Snappy
		if p.entries, entries, err = startSnappy(&d.entries, p.entries); err != nil {
			return err
		} else if err := entries.Until(len(p.entries)); err != nil {
			return err
		}
	}
	if p.data.rest, p.compressed, err = startSnappy(&d.data, p.data.rest); err != nil {
		return err
	}
	if d.Rows != nil && p.encoding == parquet.Encodings.DeltaLengthByteArray {
		const headerBytes, blockBytes = 64, 16 + 4*blockValues
		return p.compressed.Until(headerBytes + p.rows/8 + (p.rows/blockValues+1)*blockBytes) // The levels and the lengths
	}
	return p.compressed.Until(len(p.data.rest))
}

func startSnappy(buffer *[]byte, block []byte) ([]byte, simd.Snappy, error) {
	size, err := s2.DecodedLen(block)
	page := reuse(buffer, size)
	return page, simd.NewSnappy(page, block), err
}

// decodePlain decodes the stored values (a dictionary's entries, or the valid rows) in scratch
// memory. It then copies them out, row by row only where there is a dictionary or a null.
func (d *decoder) decodePlain(arena *vec.Arena, p *page, t arrow.DataType) arrow.Array {
	l, rows, count, valid := standardLeaf(t), p.rows, p.count, p.valid
	var positions []int32
	var stored [][]byte
	if p.encoding == parquet.Encodings.RLEDict {
		positions = reuse(&d.indices, count)
		readIndices(positions, &p.data)
		stored, count = d.readEntries(p.entries, l)
	} else {
		stored = d.readValues(p.encoding, &p.data, l, count)
	}
	if positions == nil && valid == nil {
		return array.MakeFromData(vec.NewData(t, rows, nil, d.copyOut(arena, l, l.fromParquet(arena, t, rows, stored))))
	}
	if valid != nil {
		positions, stored = d.mapRows(positions, valid, rows, count), d.addEmpty(stored, l)
		count++
	}
	defer d.converted.Reset()
	taken := vec.TakeIn(arena, array.MakeFromData(vec.NewData(t, count, nil, l.fromParquet(&d.converted, t, count, stored))), positions)
	if valid == nil {
		return taken
	}
	return array.MakeFromData(vec.NewData(t, len(positions), bytes.Clone(valid), valueBuffers(taken.Data())))
}

// copyOut moves buffers out of scratch memory. Those that a converter made are out of it already.
func (d *decoder) copyOut(arena *vec.Arena, l leaf, buffers [][]byte) [][]byte {
	for i := 0; l.convert == nil && i < len(buffers); i++ {
		switch text := l.physical == parquet.Types.ByteArray && i == 1; {
		case !text:
			buffers[i] = arena.Join(buffers[i])
		case len(buffers[i]) > GroupBytes:
			// One huge value is not worth another copy, so the array keeps the scratch memory.
			d.stored, d.data, d.values = nil, nil, nil
		default:
			// With room after them, even the last strings are taken quickly.
			buffers[i] = arena.Join(buffers[i], make([]byte, vec.ShortString))[:len(buffers[i])]
		}
	}
	return buffers
}

// valueBuffers returns d's buffers after its validity.
func valueBuffers(d arrow.ArrayData) [][]byte {
	buffers := make([][]byte, len(d.Buffers())-1)
	for i := range buffers {
		buffers[i] = vec.Buffer(d, 1+i)
	}
	return buffers
}

// readLevels undoes appendLevels. valid is nil unless only some rows are.
func readLevels(data *cursor, rows int) (valid []byte, count int) {
	data.uint32()
	run := data.uint()
	if run&1 == 0 {
		return nil, rows * data.uint()
	}
	valid = data.bytes(run >> 1)
	return valid, bitutil.CountSetBits(valid, 0, rows)
}

// readValues returns the buffers of count values of the physical type.
func (d *decoder) readValues(encoding parquet.Encoding, data *cursor, l leaf, count int) [][]byte {
	switch encoding {
	case parquet.Encodings.DeltaLengthByteArray:
		offsets, total := reuse(&d.offsets, count+1), int32(0)
		readDeltas(offsets[:count], data)
		for i, length := range offsets {
			offsets[i], total = total, total+length
		}
		return [][]byte{vec.Raw(offsets), data.rest}
	case parquet.Encodings.DeltaBinaryPacked:
		values := reuse(&d.values, count*l.width)
		if l.physical == parquet.Types.Int32 {
			readDeltas(vec.View[int32](values), data)
		} else {
			readDeltas(vec.View[int64](values), data)
		}
		return [][]byte{values}
	}
	return [][]byte{data.rest}
}

// readEntries returns the buffers of a dictionary page, and the number of its entries.
func (d *decoder) readEntries(page []byte, l leaf) ([][]byte, int) {
	if l.physical != parquet.Types.ByteArray {
		return [][]byte{page}, len(page) / l.width
	}
	d.offsets, d.values = append(d.offsets[:0], 0), d.values[:0]
	for src := (cursor{page}); len(src.rest) > 0; {
		d.values = append(d.values, src.bytes(int(src.uint32()))...)
		d.offsets = append(d.offsets, int32(len(d.values)))
	}
	d.values = slices.Grow(d.values, vec.ShortString)
	return [][]byte{vec.Raw(d.offsets), d.values}, len(d.offsets) - 1
}

// addEmpty appends a zero or an empty string, which becomes the value under each null.
func (d *decoder) addEmpty(stored [][]byte, l leaf) [][]byte {
	if l.physical == parquet.Types.ByteArray {
		d.offsets = append(d.offsets, d.offsets[len(d.offsets)-1])
		stored[0] = vec.Raw(d.offsets)
	} else {
		d.values = append(append(d.values[:0], stored[0]...), make([]byte, max(l.width, 1))...)
		stored[0] = d.values
	}
	return stored
}

// mapRows returns the stored value that each row takes: empty for a null, and otherwise the next
// of indices, or simply the next value if there are none.
func (d *decoder) mapRows(indices []int32, valid []byte, rows, empty int) []int32 {
	positions, rank, none := reuse(&d.ranks, rows), int32(0), int32(empty)
	if indices != nil {
		indices, none = append(indices, none), int32(len(indices))
	}
	for i := range positions {
		bit := int32(valid[i>>3] >> (i & 7) & 1)
		positions[i], rank = none+(rank-none)&-bit, rank+bit
	}
	if indices != nil {
		for i, rank := range positions {
			positions[i] = indices[rank]
		}
	}
	return positions
}
