package vector

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// MaxBytes bounds the strings and nested values that one operator computes at a time, since they
// are not reserved. Past it, the operator returns ErrTooLarge, unless it was given a single row.
const MaxBytes = 1 << 20

// ErrTooLarge asks the caller to try again with fewer rows.
var ErrTooLarge = errors.New("too many rows were evaluated at once")

// Merger puts a vector together from parts, as CASE does from its branches. It copies each part,
// so the caller may release what it allocated after NewMerger.
type Merger struct {
	// PerRow is how many values make up one row, which is never too large. It is 1 unless they are items of lists.
	PerRow  int
	scratch *Scratch
	out     Vector
	// A nested result is row refs[i].Row of arrays[refs[i].Chunk]. The first array is one null.
	arrays []arrow.Array
	refs   []vec.Ref
	bytes  int64
}

// NewMerger starts a vector of n values of type t. Put must set each of them.
func (s *Scratch) NewMerger(t arrow.DataType, n int) *Merger {
	m := &Merger{PerRow: 1, scratch: s}
	switch value.KindOf(t) {
	case value.KindOpaque:
		m.arrays, m.refs = []arrow.Array{vec.Nulls(t, 1)}, make([]vec.Ref, n)
	case value.KindNull, value.KindString, value.KindBinary:
		m.out = OfValues(s.NewValues(n))
	case value.KindFloat:
		m.out = OfFloats(s.NewFloats(n), fill(s.NewFlags(n), 0))
	default:
		m.out = OfInts(s.NewInts(n), value.UnitOf(t).Scale, fill(s.NewFlags(n), 0))
	}
	return m
}

// NewMergerLike is NewMerger for values of the type of v, which is not nested.
func (s *Scratch) NewMergerLike(v Vector, n int) *Merger {
	switch v.Form {
	case Float:
		return s.NewMerger(arrow.PrimitiveTypes.Float64, n)
	case Exact:
		return s.NewMerger(&arrow.Decimal128Type{Scale: v.Scale}, n)
	}
	return s.NewMerger(arrow.Null, n)
}

// Put sets row at[i] of the result to row i of v. A later Put of the same row wins. It returns
// ErrTooLarge once the parts pass MaxBytes.
func (m *Merger) Put(v Vector, at []int32) error {
	if m.bytes += v.Bytes(); m.bytes > MaxBytes && max(m.out.Len, len(m.refs)) > m.PerRow {
		return ErrTooLarge
	}
	m.put(v, at)
	return nil
}

func (m *Merger) put(v Vector, at []int32) {
	s := m.scratch
	switch {
	case m.arrays != nil:
		m.putNested(v, at)
		return
	case m.out.Form == Float:
		v = s.Floats(v)
		scatter(m.out.Floats, v.Floats, at)
	case m.out.Form == Exact:
		if exact, ok := s.Exact(v, m.out.Scale); ok {
			v = exact
			scatter(m.out.Ints, v.Ints, at)
			break
		}
		m.out = OfValues(new(Scratch).Values(m.out)) // on the heap, to outlive the caller's Release
		fallthrough
	default:
		scatter(m.out.Values, s.Values(v), at)
		return
	}
	if v.Nulls == nil {
		v.Nulls = fill(s.NewFlags(v.Len), 0)
	}
	scatter(m.out.Nulls, v.Nulls, at)
}

func (m *Merger) putNested(v Vector, at []int32) {
	if v.Form == Nested {
		m.arrays = append(m.arrays, v.Array)
	}
	for i, row := range at {
		if m.refs[row] = (vec.Ref{}); !v.IsNull(i) {
			m.refs[row] = vec.Ref{Chunk: int32(len(m.arrays) - 1), Row: v.Rows[i]}
		}
	}
}

// Vector returns the result.
func (m *Merger) Vector() Vector {
	if m.arrays != nil {
		return m.scratch.LoadAll(vec.NewGatherer(m.arrays).Gather(m.refs))
	}
	return m.out
}

// LoadAll reads every row of a plain array.
func (s *Scratch) LoadAll(a arrow.Array) Vector {
	return s.Gather(a, vec.AppendRows(s.NewRows(a.Len())[:0], a.Len()), nil)
}

// Bytes returns the size of a vector's strings or nested values, once each row has its own copy.
func (v *Vector) Bytes() (total int64) {
	for i := range v.Values {
		total += int64(v.Values[i].HeapBytes())
	}
	if v.Form == Constant {
		return total * int64(v.Len)
	}
	for i, row := range v.Rows {
		if !v.IsNull(i) {
			total += vec.RangeBytes(v.Array.Data(), int(row), int(row)+1)
		}
	}
	return total
}

func scatter[T any](out, values []T, at []int32) {
	for i, v := range values[:len(at)] {
		out[at[i]] = v
	}
}
