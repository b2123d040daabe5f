package vec

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// decode returns some rows of an encoded column, or all if rows is nil. valid is the validity of the result.
func (c Column) decode(arena *Arena, rows []int32, valid []byte) arrow.Array {
	d, n := c.Values.Data(), len(rows)
	if rows == nil {
		n = d.Len()
	}
	if c.Entries != nil {
		return c.lookUp(arena, rows, n, valid)
	}
	out := Alloc[byte](arena, n*Width(c.Type))
	switch Width(d.DataType()) {
	case 1:
		widen(out, Width(c.Type), Values[int8](d), rows)
	case 2:
		widen(out, Width(c.Type), Values[int16](d), rows)
	case 4:
		widen(out, Width(c.Type), Values[int32](d), rows)
	default:
		widen(out, Width(c.Type), Values[int64](d), rows)
	}
	return array.MakeFromData(NewData(c.Type, n, valid, [][]byte{out}))
}

// lookUp decodes n rows of a dictionary column.
func (c Column) lookUp(arena *Arena, rows []int32, n int, valid []byte) arrow.Array {
	if c.Entries.Len() == 0 {
		return Nulls(c.Type, n)
	}
	scratch := GetArena()
	defer scratch.Release()
	s := selection{rows: Alloc[int32](scratch, n), arena: arena}
	convertRows(s.rows, Values[uint16](c.Values.Data()), rows)
	if buffers := s.buffers(c.Entries.Data()); buffers != nil {
		return array.MakeFromData(NewData(c.Type, n, valid, buffers))
	}
	taken := s.take(c.Entries).Data()
	var buffers [][]byte
	for i := 1; i < len(taken.Buffers()); i++ {
		buffers = append(buffers, Buffer(taken, i))
	}
	return NewArray(NewData(c.Type, n, valid, buffers, taken.Children()...))
}

// widen fills out with some rows of values, or all if rows is nil, as integers of width bytes.
func widen[From int8 | int16 | int32 | int64](out []byte, width int, values []From, rows []int32) {
	switch width {
	case 1:
		convertRows(View[int8](out), values, rows)
	case 2:
		convertRows(View[int16](out), values, rows)
	case 4:
		convertRows(View[int32](out), values, rows)
	case 8:
		convertRows(View[int64](out), values, rows)
	case 16:
		widen128(View[[2]int64](out), values, rows)
	default:
		wide := View[[4]int64](out)
		for i := range wide {
			row := i
			if rows != nil {
				row = int(rows[i])
			}
			v := int64(values[row])
			wide[i] = [4]int64{v, v >> 63, v >> 63, v >> 63}
		}
	}
}

//go:noinline
func convertRows[To, From Number](out []To, values []From, rows []int32) {
	if rows == nil {
		for i, v := range values[:len(out)] {
			out[i] = To(v)
		}
		return
	}
	for i, row := range rows[:len(out)] {
		out[i] = To(values[row])
	}
}

//go:noinline
func widen128[From int8 | int16 | int32 | int64](out [][2]int64, values []From, rows []int32) {
	if rows == nil {
		for i, v := range values[:len(out)] {
			out[i][0], out[i][1] = int64(v), int64(v)>>63
		}
		return
	}
	for i, row := range rows[:len(out)] {
		v := int64(values[row])
		out[i][0], out[i][1] = v, v>>63
	}
}
