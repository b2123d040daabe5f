package vector

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/simd"
	"flightd/internal/value"
	"flightd/internal/vec"
)

const secondsPerDay = 24 * 60 * 60

// selection is rows of an array. If dense, they follow each other, and need no look-up.
type selection struct {
	rows  []int32
	dense bool
}

// Load reads some rows of a column in any encoding. The rows ascend, and there is at least one.
func (s *Scratch) Load(c vec.Column, rows []int32) Vector {
	at := selection{rows, int(rows[len(rows)-1]-rows[0]) == len(rows)-1}
	if c.Entries == nil {
		return s.load(c.Type, c.Values, at)
	}
	return s.Gather(c.Entries, s.Codes(c, rows), s.nulls(c.Values, at))
}

// Codes returns the codes of some rows of a dictionary column.
func (s *Scratch) Codes(c vec.Column, rows []int32) []int32 {
	codes := s.NewRows(len(rows))
	read(codes, vec.Values[uint16](c.Values.Data()), selection{rows: rows})
	return codes
}

// Gather reads rows of a plain array in any order. The result is also null where nulls, which may
// be nil, is 1. Such a row must be in the array too, unless that is empty.
func (s *Scratch) Gather(a arrow.Array, rows []int32, nulls []uint8) Vector {
	if a.Len() == 0 {
		return s.Repeat(value.Value{}, len(rows))
	}
	v := s.load(a.DataType(), a, selection{rows: rows})
	if v.Form != Boxed {
		v.Nulls = s.Either(v.Nulls, nulls)
		return v
	}
	for i, null := range nulls {
		if null != 0 {
			v.Values[i] = value.Value{}
		}
	}
	return v
}

// load reads an array of type t, or the integers that stand for one.
func (s *Scratch) load(t arrow.DataType, a arrow.Array, at selection) Vector {
	n, d := len(at.rows), a.Data()
	switch value.KindOf(t) {
	case value.KindNull, value.KindString, value.KindBinary:
	case value.KindOpaque:
		return Vector{Form: Nested, Len: n, Array: a, Rows: append(s.NewRows(n)[:0], at.rows...), Nulls: s.nulls(a, at)}
	case value.KindFloat:
		if t.ID() == arrow.FLOAT64 {
			return OfFloats(view(s, vec.Values[float64](d), at), s.nulls(a, at))
		} else if t.ID() == arrow.FLOAT32 {
			return OfFloats(read(s.NewFloats(n), vec.Values[float32](d), at), s.nulls(a, at))
		}
	default:
		if ints, ok := s.ints(d, at); ok {
			if t.ID() == arrow.DATE32 {
				ints, _ = s.times(ints, secondsPerDay) // 32 bits of days always fit.
			}
			return OfInts(ints, value.UnitOf(t).Scale, s.nulls(a, at))
		}
	}
	values := s.NewValues(n)
	value.Load(a, at.rows, values)
	return OfValues(values)
}

// ints reads the integers that an array stores, or returns false if one is no int64.
func (s *Scratch) ints(d arrow.ArrayData, at selection) ([]int64, bool) {
	n := len(at.rows)
	switch d.DataType().ID() {
	case arrow.BOOL:
		return readBits(s.NewInts(n), vec.Bits{Bytes: vec.Buffer(d, 1), Offset: d.Offset()}, at.rows, 0), true
	case arrow.INT8:
		return read(s.NewInts(n), vec.Values[int8](d), at), true
	case arrow.INT16:
		return read(s.NewInts(n), vec.Values[int16](d), at), true
	case arrow.UINT8:
		return read(s.NewInts(n), vec.Values[uint8](d), at), true
	case arrow.UINT16:
		return read(s.NewInts(n), vec.Values[uint16](d), at), true
	case arrow.UINT32:
		return read(s.NewInts(n), vec.Values[uint32](d), at), true
	case arrow.UINT64:
		ints := view(s, vec.Values[int64](d), at)
		return ints, within(ints, 0, math.MaxInt64)
	}
	switch vec.Width(d.DataType()) {
	case 4:
		return read(s.NewInts(n), vec.Values[int32](d), at), true
	case 8:
		return view(s, vec.Values[int64](d), at), true
	case 16:
		return lowWords(s.NewInts(n), vec.Values[[2]int64](d), at.rows)
	}
	return lowWords(s.NewInts(n), vec.Values[[4]int64](d), at.rows)
}

// lowWords reads wide decimals. One fits 64 bits if its other words only repeat its sign.
func lowWords[T [2]int64 | [4]int64](out []int64, values []T, rows []int32) ([]int64, bool) {
	var excess int64
	for i, row := range rows {
		words := &values[row]
		low := (*words)[0]
		for w := 1; w < len(*words); w++ {
			excess |= (*words)[w] ^ low>>63
		}
		out[i] = low
	}
	return out, excess == 0
}

// view is read with no copy of dense rows.
func view[T int64 | float64](s *Scratch, values []T, at selection) []T {
	if at.dense {
		return values[at.rows[0]:][:len(at.rows)]
	}
	return gather(newNumbers[T](s, len(at.rows)), values, at.rows)
}

func read[To, From vec.Number](out []To, values []From, at selection) []To {
	if at.dense {
		simd.Convert(out, values[at.rows[0]:][:len(out)])
		return out
	}
	for i, row := range at.rows[:len(out)] {
		out[i] = To(values[row])
	}
	return out
}

func (s *Scratch) nulls(a arrow.Array, at selection) []uint8 {
	valid := vec.Validity(a.Data())
	if valid.Bytes == nil {
		return nil
	}
	nulls, done := s.NewFlags(len(at.rows)), 0
	if first := valid.Offset + int(at.rows[0]); at.dense && first%8 == 0 {
		for _, octet := range valid.Bytes[first/8:][:len(nulls)/8] {
			binary.LittleEndian.PutUint64(nulls[done:], spread(^octet))
			done += 8
		}
	}
	readBits(nulls[done:], valid, at.rows[done:], 1)
	return nulls
}

// spread gives each bit of an octet a byte of its own.
func spread(octet byte) uint64 {
	const ones, diagonal = 0x0101_0101_0101_0101, 0x8040_2010_0804_0201
	return (uint64(octet)*ones&diagonal + 0x7F*ones) >> 7 & ones
}

// readBits sets out[i] to the bit of rows[i], exclusive-or flip.
func readBits[T int64 | uint8](out []T, bits vec.Bits, rows []int32, flip byte) []T {
	for i, row := range rows {
		at := uint(bits.Offset + int(row))
		out[i] = T(bits.Bytes[at/8]>>(at%8)&1 ^ flip)
	}
	return out
}
