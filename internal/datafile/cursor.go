package datafile

import (
	"encoding/binary"
	"slices"
)

// cursor reads values off the front of bytes that have passed their checksum. Reading past the
// end is therefore a bug, and panics.
type cursor struct{ rest []byte }

func (c *cursor) bytes(n int) []byte {
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uint() int {
	v, n := binary.Uvarint(c.rest)
	c.bytes(max(n, 1))
	return int(v)
}

func (c *cursor) int() int64 {
	v, n := binary.Varint(c.rest)
	c.bytes(max(n, 1))
	return v
}

func (c *cursor) uint32() uint32 { return binary.LittleEndian.Uint32(c.bytes(4)) }

// sized reads what appendSized wrote.
func (c *cursor) sized() []byte { return c.bytes(c.uint()) }

func appendUints(dst []byte, values ...int) []byte {
	for _, v := range values {
		dst = binary.AppendUvarint(dst, uint64(v))
	}
	return dst
}

func appendSized[T string | []byte](dst []byte, value T) []byte {
	return append(appendUints(dst, len(value)), value...)
}

// reuse resizes a scratch buffer to n values of any content, with padding capacity after them.
func reuse[T any](buffer *[]T, n int) []T {
	*buffer = slices.Grow((*buffer)[:0], n+padding)[:n]
	return *buffer
}
