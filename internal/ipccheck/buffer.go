package ipccheck

import (
	"encoding/binary"
	"iter"

	"flightd/internal/fault"
)

// absent is the position of a field that a table leaves out.
const absent = -1

// buffer reads a FlatBuffer, and checks every position. The library's reader checks none.
// After an error everything is absent or zero, so a walk soon ends.
type buffer struct {
	bytes []byte
	err   error
}

func (b *buffer) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *buffer) malformed(why string) {
	if b.err == nil {
		b.err = fault.Invalid("the data is not a valid Arrow stream: a message's header %s", why)
	}
}

func (b *buffer) holds(at, size int) bool {
	if at < 0 || at+size > len(b.bytes) {
		b.malformed("points outside itself")
	}
	return b.err == nil
}

// read returns a little-endian number, which is unsigned unless it has eight bytes.
func (b *buffer) read(at, size int) int64 {
	var word [8]byte
	if b.holds(at, size) {
		copy(word[:], b.bytes[at:at+size])
	}
	return int64(binary.LittleEndian.Uint64(word[:]))
}

func (b *buffer) follow(at int) int { return at + int(b.read(at, 4)) }

// field returns the position of a table's field.
func (b *buffer) field(table, slot int) int {
	if table == absent {
		return absent
	}
	vtable, entry := table-int(int32(b.read(table, 4))), 4+2*slot
	if entry >= int(b.read(vtable, 2)) {
		return absent
	}
	if offset := int(b.read(vtable+entry, 2)); offset != 0 {
		return table + offset
	}
	return absent
}

func (b *buffer) number(table, slot, size int) int64 {
	if at := b.field(table, slot); at != absent {
		return b.read(at, size)
	}
	return 0
}

// table returns the position of what a field points to.
func (b *buffer) table(table, slot int) int {
	if at := b.field(table, slot); at != absent {
		return b.follow(at)
	}
	return absent
}

// vector returns the position of a vector's first item, and how many there are.
func (b *buffer) vector(table, slot, itemBytes int) (first, count int) {
	if at := b.table(table, slot); at != absent {
		if count = int(b.read(at, 4)); b.holds(at+4, count*itemBytes) {
			return at + 4, count
		}
	}
	return absent, 0
}

// tables yields the positions of the tables in a vector.
func (b *buffer) tables(table, slot int) iter.Seq[int] {
	return func(yield func(int) bool) {
		first, count := b.vector(table, slot, 4)
		for i := 0; i < count && b.err == nil && yield(b.follow(first+4*i)); i++ {
		}
	}
}
