package aggregate

import (
	"math/big"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate/form"
	"flightd/internal/vec"
)

// digitSums holds integers of any size in signed digits of 64 bits: number i is the sum over k of digitSums[k][i] << 64k.
// Most sums need only the first digit, so the others are made when they are first needed.
type digitSums [][]int64

// savedSums leaves out the high digits that are zero throughout.
func savedSums(state []arrow.Array) (sums digitSums) {
	for _, a := range state {
		sums = append(sums, vec.Values[int64](a.Data()))
	}
	for len(sums) > 1 && !slices.ContainsFunc(sums[len(sums)-1], func(digit int64) bool { return digit != 0 }) {
		sums = sums[:len(sums)-1]
	}
	return sums
}

func (d digitSums) at(i int) *big.Int {
	sum := new(big.Int)
	for _, digits := range slices.Backward(d) {
		sum.Lsh(sum, 64).Add(sum, big.NewInt(digits[i]))
	}
	return sum
}

func (d digitSums) floats() []float64 {
	out := make([]float64, len(d[0]))
	for _, digits := range slices.Backward(d) {
		for i, digit := range digits {
			out[i] = out[i]*0x1p64 + float64(digit)
		}
	}
	return out
}

// exactSum adds up the integers that a column stores. It never overflows, so the order of rows does not matter.
type exactSum struct {
	// The capacity is the number of digits that are saved, which no sum of 2^63 values exceeds.
	digits digitSums
}

func (s *exactSum) size() int { return len(s.digits) * sizeOf(s.digits[0]) }

func (s *exactSum) free() {
	for _, digits := range s.digits {
		free(digits)
	}
}

func (s *exactSum) grow(groups int) {
	for k := range s.digits {
		s.digits[k] = extend(s.digits[k], groups)
	}
}

// add adds n << 64k to a group's sum.
func (s *exactSum) add(k int, group int32, n int64) {
	for ; n != 0; k++ {
		for k >= len(s.digits) {
			s.digits = append(s.digits, extend([]int64{}, len(s.digits[0])))
		}
		before := s.digits[k][group]
		s.digits[k][group] += n
		if !overflows(before, n) {
			return
		}
		n = n>>63 | 1
	}
}

func overflows(a, b int64) bool { return (a^(a+b))&(b^(a+b)) < 0 }

func (s *exactSum) update(rows *assignment, args []vec.Column) {
	c := args[0]
	switch d, id := c.Values.Data(), c.Values.DataType().ID(); {
	case form.IsWide(c):
		s.addWide(rows, c)
	case id == arrow.INT8:
		addIntegers(s, rows, vec.Values[int8](d))
	case id == arrow.INT16:
		addIntegers(s, rows, vec.Values[int16](d))
	case id == arrow.INT32:
		addIntegers(s, rows, vec.Values[int32](d))
	default:
		addIntegers(s, rows, form.Integers(rows.arena, c))
	}
}

type signed interface{ int8 | int16 | int32 | int64 }

func addIntegers[T signed](s *exactSum, rows *assignment, values []T) {
	if rows.runs != nil {
		for _, r := range rows.runs {
			high, low := sumHalves(values[r.from:r.to])
			s.add(0, r.group, low)
			// high << 32 may need two digits.
			s.add(0, r.group, high<<32)
			s.add(1, r.group, high>>32-high<<32>>63)
		}
		return
	}
	if rows.hasFewGroups(len(s.digits[0])) {
		var totals [fewGroups]int64
		if sumFew(&totals, rows.groups, values) {
			for g, total := range totals[:len(s.digits[0])] {
				s.add(0, int32(g), total)
			}
			return
		}
	}
	for done := 0; done < len(values); done++ {
		if done += addUntilOverflow(s.digits[0], rows.groups[done:], values[done:]); done < len(values) {
			s.add(0, rows.groups[done], int64(values[done]))
		}
	}
}

// addUntilOverflow returns how many of the values it added.
//
//go:noinline
func addUntilOverflow[T signed](sums []int64, groups []int32, values []T) int {
	groups = groups[:len(values)]
	for i, v := range values {
		sum := &sums[groups[i]]
		if overflows(*sum, int64(v)) {
			return i
		}
		*sum += int64(v)
	}
	return len(values)
}

// sumHalves returns the sum of fewer than 2^31 values as high<<32 + low.
func sumHalves[T signed](values []T) (high, low int64) {
	wide := unsafe.Sizeof(values[0]) == 8
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d := int64(values[0]), int64(values[1]), int64(values[2]), int64(values[3])
		if low += a + b + c + d; wide {
			high += a>>32 + b>>32 + c>>32 + d>>32
		}
	}
	for _, v := range values {
		if low += int64(v); wide {
			high += int64(v) >> 32
		}
	}
	// low has wrapped around, but the sum of the low halves fits.
	return high, low - high<<32
}

// addWide adds uint64s or wide decimals. It reads each word as signed, and makes up for that in the next digit.
func (s *exactSum) addWide(rows *assignment, c vec.Column) {
	a := c.Plain(rows.arena)
	words, stride := vec.View[int64](vec.FixedBytes(a.Data())), vec.Width(c.Type)/8
	addIntegers(s, rows, form.Integers(rows.arena, vec.ColumnOf(a)))
	for i := range a.Len() {
		number := words[i*stride:][:stride]
		if stride == 1 && number[0] < 0 {
			s.add(1, rows.byRow()[i], 1)
		}
		for k := 1; k < stride; k++ {
			if sign := number[k-1] >> 63; number[k] != sign {
				s.add(k, rows.byRow()[i], number[k])
				s.add(k, rows.byRow()[i], -sign)
			}
		}
	}
}

func (s *exactSum) save(groups []int32) []arrow.Array {
	state := make([]arrow.Array, cap(s.digits))
	for k := range state {
		if k < len(s.digits) {
			state[k] = vec.NewFixed(int64Type, nil, form.Gather(nil, s.digits[k], groups))
		} else {
			state[k] = zeros(len(groups))
		}
	}
	return state
}

var sharedZeros [maxBatchRows]int64

func zeros(n int) arrow.Array {
	if n > len(sharedZeros) {
		return vec.NewFixed(int64Type, nil, make([]int64, n))
	}
	return vec.NewFixed(int64Type, nil, sharedZeros[:n])
}

func (s *exactSum) merge(rows *assignment, state []arrow.Array) {
	sums := savedSums(state)
	addIntegers(s, rows, sums[0])
	for k := 1; k < len(sums); k++ {
		for i, g := range rows.byRow() {
			s.add(k, g, sums[k][i])
		}
	}
}
