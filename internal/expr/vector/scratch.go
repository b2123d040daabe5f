package vector

import (
	"unsafe"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// Scratch allocates the slices of vectors from two stacks, so that an expression needs memory for
// its depth and not for its size. New slices are not cleared. It is not safe for concurrent use.
type Scratch struct {
	words  stack[int64]
	values stack[value.Value]
}

// NewInts returns n integers.
func (s *Scratch) NewInts(n int) []int64 { return s.words.push(n) }

// NewFloats returns n floats.
func (s *Scratch) NewFloats(n int) []float64 { return newNumbers[float64](s, n) }

// NewRows returns n row numbers.
func (s *Scratch) NewRows(n int) []int32 { return newNumbers[int32](s, n) }

// NewFlags returns n bytes.
func (s *Scratch) NewFlags(n int) []uint8 { return newNumbers[uint8](s, n) }

// NewValues returns n boxed values.
func (s *Scratch) NewValues(n int) []value.Value { return s.values.push(n) }

func newNumbers[T vec.Number](s *Scratch, n int) []T {
	return vec.View[T](vec.Raw(s.words.push(n)))[:n]
}

// Mark is a height of the stacks.
type Mark struct{ words, values int }

// Mark returns the present height.
func (s *Scratch) Mark() Mark { return Mark{s.words.used, s.values.used} }

// Release frees every slice that was made since m.
func (s *Scratch) Release(m Mark) { s.words.used, s.values.used = m.words, m.values }

// Keep is Release for all but the slices of v.
func (s *Scratch) Keep(m Mark, v *Vector) {
	top := s.Mark()
	s.Release(m)
	s.words.keep(top.words, start(v.Ints))
	s.words.keep(top.words, start(v.Floats))
	s.words.keep(top.words, start(v.Rows))
	s.words.keep(top.words, start(v.Nulls))
	s.values.keep(top.values, start(v.Values))
}

type stack[T any] struct {
	buffers [][]T
	used    int
}

func (s *stack[T]) push(n int) []T {
	if s.used == len(s.buffers) {
		s.buffers = append(s.buffers, nil)
	}
	if len(s.buffers[s.used]) < n {
		s.buffers[s.used] = make([]T, n)
	}
	s.used++
	return s.buffers[s.used-1][:n]
}

// keep puts the buffer that starts at p back in use, if it is among the free ones below top.
func (s *stack[T]) keep(top int, p unsafe.Pointer) {
	for i := s.used; i < top && p != nil; i++ {
		if start(s.buffers[i]) == p {
			s.buffers[s.used], s.buffers[i] = s.buffers[i], s.buffers[s.used]
			s.used++
			return
		}
	}
}

func start[T any](slice []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(slice)) }
