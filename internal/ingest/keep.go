package ingest

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// keep returns the rows that were converted from a record, and the function that gives back their memory.
//
// Rows that wait for a file reserve only their own size. Their message can be far larger: a cast leaves the sent form
// unused, and a slice of string views comes with all the text of its array. Such a message is recycled at once, after
// the columns that are in it are copied, unless those have over maxCopy bytes.
func keep(b vec.Batch, record arrow.RecordBatch, maxCopy int64) (_ vec.Batch, release func()) {
	message, ok := record.(vec.Recyclable)
	if !ok {
		return b, func() {}
	}
	var used int64
	for _, column := range b.Columns {
		used += min(bytesIn(message.Memory, column.Data()), vec.Bytes(column))
	}
	slack := b.Bytes()/4 + int64(len(b.Columns))*arrayBytes
	if unused := int64(len(message.Memory)) - used; unused <= slack || used > maxCopy || b.Rows == 0 {
		return b, message.Recycle
	}
	for i, column := range b.Columns {
		if bytesIn(message.Memory, column.Data()) > 0 {
			b.Columns[i] = vec.Concat([]arrow.Array{column})
		}
	}
	message.Recycle()
	return b, func() {}
}

// bytesIn returns the size of those buffers of a plain array that are parts of memory.
func bytesIn(memory []byte, d arrow.ArrayData) (bytes int64) {
	address := func(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }
	for i := range d.Buffers() {
		if buffer := vec.Buffer(d, i); address(buffer)-address(memory) < uintptr(len(memory)) {
			bytes += int64(max(len(buffer), 1)) // Even an empty part keeps the memory from the garbage collector.
		}
	}
	for _, child := range d.Children() {
		bytes += bytesIn(memory, child)
	}
	return bytes
}
