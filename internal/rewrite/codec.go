package rewrite

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/vec"
)

// Spilled rows are their arrays' buffers as they lie in memory. Arrow IPC would send the schema
// with each of the many small pieces, and only this process ever reads them.

// appendBatch encodes a batch that owns its buffers. It keeps dst a multiple of 8 bytes long.
func appendBatch(dst []byte, b vec.Batch) []byte {
	for _, column := range b.Columns {
		dst = appendData(dst, column.Data())
	}
	return dst
}

func appendData(dst []byte, d arrow.ArrayData) []byte {
	for _, n := range [...]int{d.Len(), d.Offset(), d.NullN(), len(d.Buffers())} {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(n))
	}
	for i := range d.Buffers() {
		buffer := vec.Buffer(d, i)
		dst = append(binary.LittleEndian.AppendUint64(dst, uint64(len(buffer))), buffer...)
		dst = append(dst, make([]byte, -len(buffer)&7)...)
	}
	for _, child := range d.Children() {
		dst = appendData(dst, child)
	}
	return dst
}

// decodeBatch returns arrays that point into data.
func decodeBatch(data decoder, types []arrow.DataType) vec.Batch {
	columns := make([]arrow.Array, len(types))
	for i, t := range types {
		columns[i] = array.MakeFromData(data.array(t))
	}
	return vec.Batch{Rows: columns[0].Len(), Columns: columns}
}

type decoder []byte

func (d *decoder) take(n int) []byte {
	taken := (*d)[:n:n]
	*d = (*d)[n+(-n&7):]
	return taken
}

func (d *decoder) int() int { return int(binary.LittleEndian.Uint64(d.take(8))) }

func (d *decoder) array(t arrow.DataType) arrow.ArrayData {
	length, offset, nulls := d.int(), d.int(), d.int()
	buffers := make([]*memory.Buffer, d.int())
	for i := range buffers {
		if buffer := d.take(d.int()); i > 0 || len(buffer) > 0 {
			buffers[i] = memory.NewBufferBytes(buffer)
		}
	}
	var children []arrow.ArrayData
	if nested, ok := t.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			children = append(children, d.array(field.Type))
		}
	}
	return array.NewData(t, length, buffers, children, nulls, offset)
}
