package aggregate

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/simd"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate/form"
	"flightd/internal/vec"
)

// An assignment says which group each row of a batch is in: by runs if those are long, and otherwise row by row.
type assignment struct {
	rows int
	// runs, if set, covers all the rows in order. None is empty.
	runs   []run
	groups []int32
	// arena is for anything that is not needed after the batch.
	arena *vec.Arena
}

// run is the rows in [from, to), which are all in one group.
type run struct{ group, from, to int32 }

// byRow returns the group of each row.
func (a *assignment) byRow() []int32 {
	if a.groups == nil {
		a.groups = vec.Alloc[int32](a.arena, a.rows)
		for _, r := range a.runs {
			groups := a.groups[r.from:r.to]
			for i := range groups {
				groups[i] = r.group
			}
		}
	}
	return a.groups
}

// take returns the assignment of some rows, which are in rising order.
func (a *assignment) take(rows []int32) *assignment {
	taken := &assignment{rows: len(rows), arena: a.arena}
	if a.runs == nil {
		taken.groups = form.Gather(a.arena, a.groups, rows)
		return taken
	}
	taken.runs = vec.Alloc[run](a.arena, len(a.runs))[:0]
	from := 0
	for _, r := range a.runs {
		if n, _ := slices.BinarySearch(rows[from:], r.to); n > 0 {
			taken.runs = append(taken.runs, run{r.group, int32(from), int32(from + n)})
			from += n
		}
	}
	return taken
}

// selectRows returns the rows that pass a filter, which may be zero, and in which no argument is null.
// It returns false if that is all of them.
func selectRows(arena *vec.Arena, n int, filter vec.Column, args []vec.Column) (rows []int32, some bool) {
	var wanted vec.Bits
	if filter.Values != nil {
		d := filter.Plain(arena).Data()
		wanted = vec.Validity(d).And(vec.Bits{Bytes: vec.Buffer(d, 1), Offset: d.Offset()}, n)
	}
	for _, arg := range args {
		wanted = wanted.And(vec.Validity(arg.Values.Data()), n)
	}
	if wanted.Bytes == nil {
		return nil, false
	}
	rows = setBits(arena, wanted, n)
	return rows, len(rows) < n
}

// setBits returns the positions of the set bits among the first n.
func setBits(arena *vec.Arena, b vec.Bits, n int) []int32 {
	bitmap := b.Aligned(n)[:(n+7)/8]
	rows := vec.Alloc[int32](arena, 8*len(bitmap))
	found := simd.ListRows(rows, bitmap, 0)
	for found > 0 && int(rows[found-1]) >= n { // The last byte may have bits past the end.
		found--
	}
	return rows[:found]
}

// takeValid is takeAll for rows in which no column is null, so it copies no validity.
func takeValid(arena *vec.Arena, columns []vec.Column, rows []int32) []vec.Column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		if d := c.Values.Data(); d.NullN() > 0 && len(d.Buffers()) > 1 {
			buffers := append([]*memory.Buffer{nil}, d.Buffers()[1:]...)
			columns[i].Values = array.MakeFromData(array.NewData(d.DataType(), d.Len(), buffers, d.Children(), 0, d.Offset()))
		}
	}
	return takeAll(arena, columns, rows)
}

func takeAll(arena *vec.Arena, columns []vec.Column, rows []int32) []vec.Column {
	taken := make([]vec.Column, len(columns))
	for i, c := range columns {
		taken[i] = c.Take(arena, rows)
	}
	return taken
}

// runStarts returns the first row of each run of equal keys, or nil if the runs are too short to be of use.
// It compares what is stored, so neighbouring runs may have equal keys.
func runStarts(arena *vec.Arena, n int, keys []vec.Column) []int32 {
	const leastMeanRows, grace = 12, 4
	type cursor struct {
		bytes      []byte
		width, end int
	}
	cursors := make([]cursor, 0, 4)
	for _, key := range keys {
		d := key.Values.Data()
		if t, fixed := d.DataType().(arrow.FixedWidthDataType); !fixed || t.BitWidth() < 8 || d.NullN() != 0 {
			return nil
		}
		cursors = append(cursors, cursor{bytes: vec.FixedBytes(d), width: vec.Width(d.DataType())})
	}
	starts := vec.Alloc[int32](arena, n/leastMeanRows+grace+1)[:0]
	for row := 0; row < n; {
		if len(starts) > row/leastMeanRows+grace {
			return nil
		}
		starts = append(starts, int32(row))
		end := n
		for i := range cursors {
			c := &cursors[i]
			if c.end == row {
				// Within a run, the bytes equal those of one value later.
				rest := c.bytes[row*c.width:]
				c.end = row + 1 + commonPrefix(rest[c.width:], rest)/c.width
			}
			end = min(end, c.end)
		}
		row = end
	}
	return starts
}

// commonPrefix returns how many bytes a and b share at their start. b is no shorter than a.
func commonPrefix(a, b []byte) int {
	const block = 128
	n := 0
	for n+block <= len(a) && bytes.Equal(a[n:n+block], b[n:n+block]) {
		n += block
	}
	for ; n+8 <= len(a); n += 8 {
		if differing := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); differing != 0 {
			return n + bits.TrailingZeros64(differing)/8
		}
	}
	for n < len(a) && a[n] == b[n] {
		n++
	}
	return n
}
