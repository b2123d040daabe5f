package order

import (
	"math/bits"
	"slices"
)

// A space holds some rows as integers, ready to be cut into cells.
type space struct {
	// axes has an entry for each key. It is empty under a curve, which is cut by count alone.
	axes []axis
	// total lists the codes that define a total order of the rows, most significant first: the
	// position on the curve if there is one, the keys, and last the rows' ids.
	total [][]uint64
	// ranker is set under the learned tree.
	ranker *ranker

	sorter
	values []uint64
	sample []int32
}

// An axis is one key's codes, with the codes of its rankTable's values.
type axis struct {
	codes, tableCodes []uint64
	*rankTable
}

// minWidth keeps a width from being 0.
const minWidth = 1e-9

// width returns the share of the table's rows that have a value from low to high.
func (a axis) width(low, high uint64) float64 {
	from, to := a.ranks[lastAtMost(a.tableCodes, low)], a.ranks[lastAtMost(a.tableCodes, high)]
	return max(to.high-from.low, minWidth)
}

// A cut sends left the rows that come before a pivot row.
type cut struct {
	// axis is the key to compare on, or byCount for the total order.
	axis  int
	pivot int32
	// through also sends left the rows that equal the pivot on that key.
	through bool
}

const byCount = -1

// divide moves the rows that c sends left to the front, keeps their order, and counts them.
func (s *space) divide(rows []int32, c cut) int {
	s.scratch = slices.Grow(s.scratch[:0], len(rows))
	scratch, left := s.scratch[:len(rows)], 0
	if c.axis == byCount {
		for i, row := range rows {
			rows[left], scratch[i-left] = row, row
			left += s.before(row, c.pivot)
		}
	} else {
		codes := s.axes[c.axis].codes
		limit, through := codes[c.pivot], uint64(one(c.through))
		for i, row := range rows {
			rows[left], scratch[i-left] = row, row
			_, borrow := bits.Sub64(codes[row], limit, through)
			left += int(borrow)
		}
	}
	copy(rows[left:], scratch)
	return left
}

// before returns 1 if a comes before b in the total order, and otherwise 0.
func (s *space) before(a, b int32) int {
	for _, codes := range s.total {
		if codes[a] != codes[b] {
			return one(codes[a] < codes[b])
		}
	}
	return 0
}

// nth returns the code that sorting would put at position n, how many are less, and how many
// equal it. It is a radix selection: each pass keeps the one of 256 buckets that holds position n.
func (s *space) nth(rows []int32, codes []uint64, n int) (code uint64, less, equal int) {
	s.values = slices.Grow(s.values[:0], len(rows))
	values := s.values[:len(rows)]
	low, high := codes[rows[0]], codes[rows[0]]
	for i, row := range rows {
		code := codes[row]
		values[i], low, high = code, min(low, code), max(high, code)
	}
	for low < high {
		shift := uint(max(bits.Len64(high-low)-8, 0)) & 63
		var counts [256]int
		for _, value := range values {
			counts[byte((value-low)>>shift)]++
		}
		var bucket byte
		for ; less+counts[bucket] <= n; bucket++ {
			less += counts[bucket]
		}
		kept := 0
		for _, value := range values {
			values[kept] = value
			kept += one(byte((value-low)>>shift) == bucket)
		}
		values = values[:kept]
		low, high = slices.Min(values), slices.Max(values)
	}
	return low, less, len(values)
}

// nthRow returns the row at position n of the total order.
func (s *space) nthRow(rows []int32, n int) int32 {
	for _, codes := range s.total {
		code, less, equal := s.nth(rows, codes, n)
		tied := make([]int32, 0, equal)
		for _, row := range rows {
			if codes[row] == code {
				tied = append(tied, row)
			}
		}
		rows, n = tied, n-less
	}
	return rows[0]
}

// lastAtMost returns the position of the last sorted code that is at most code, or else 0.
func lastAtMost(sorted []uint64, code uint64) int {
	at := 0
	for n := len(sorted); n > 1; n -= n / 2 {
		at += n / 2 * one(sorted[at+n/2] <= code)
	}
	return at
}

// one returns 1 for true. It compiles without a branch, which matters where b is unpredictable.
func one(b bool) int {
	if b {
		return 1
	}
	return 0
}
