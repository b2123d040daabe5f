package order

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A cut must fall between two distinct values, so it can leave cells too large or too small.
	// If they are off by more than fairUnevenness times, the next widest key is tried. If every key
	// is off by more than worstUnevenness, the rows are cut by count, through equal values.
	fairUnevenness  = 1.5
	worstUnevenness = 2.0
)

// A node is a cut with two sides, or a leaf.
type node struct {
	cut
	left, right *node
	// A leaf has rows, which are to make this many cells.
	rows  []int32
	cells int
}

// leaves appends the leaves under n, in order.
func (n *node) leaves(to []*node) []*node {
	if n.left == nil {
		return append(to, n)
	}
	return n.right.leaves(n.left.leaves(to))
}

// grow reorders rows into about the given number of cells. It stops at leaves that hold no more
// than leafCells of them.
func (s *space) grow(rows []int32, cells, leafCells int) *node {
	cellRows := float64(len(rows)) / float64(cells)
	var grow func(rows []int32) *node
	grow = func(rows []int32) *node {
		cells := cellsIn(len(rows), cellRows)
		if cells <= leafCells || len(rows) < 2 {
			return &node{rows: rows, cells: cells}
		}
		c := s.choose(rows, min(cells, len(rows)))
		left := s.divide(rows, c)
		return &node{cut: c, left: grow(rows[:left]), right: grow(rows[left:])}
	}
	return grow(rows)
}

func cellsIn(rows int, cellRows float64) int {
	return max(1, int(math.Round(float64(rows)/cellRows)))
}

type side struct {
	axis  int
	width float64
}

func widthsOf(sides []side) []float64 {
	widths := make([]float64, len(sides))
	for i, side := range sides {
		widths[i] = side.width
	}
	return widths
}

// choose returns a cut that leaves rows on both sides: on the widest key that has a gap between
// two values near the wanted share.
func (s *space) choose(rows []int32, cells int) cut {
	sides := s.sides(rows)
	cellRows := float64(len(rows)) / float64(cells)
	wanted := len(rows) * leftCells(sides, cells) / cells
	best, least := cut{axis: byCount}, worstUnevenness
	for _, side := range sides {
		codes := s.axes[side.axis].codes
		code, less, equal := s.nth(rows, codes, wanted)
		gaps := []int{less, less + equal}
		if less+equal-wanted < wanted-less {
			slices.Reverse(gaps)
		}
		for _, left := range gaps {
			uneven := max(unevenness(left, cellRows), unevenness(len(rows)-left, cellRows))
			if uneven > least {
				continue
			}
			best, least = cut{side.axis, rowWith(rows, codes, code), left > less}, uneven
			if uneven <= fairUnevenness {
				return best
			}
		}
	}
	if best.axis == byCount {
		best.pivot = s.nthRow(rows, wanted)
	}
	return best
}

// sides returns the keys on which the rows differ, widest first.
func (s *space) sides(rows []int32) []side {
	var sides []side
	for i, a := range s.axes {
		if low, high := extent(rows, a.codes); low < high {
			sides = append(sides, side{i, a.width(low, high)})
		}
	}
	slices.SortStableFunc(sides, func(a, b side) int { return cmp.Compare(b.width, a.width) })
	return sides
}

// leftCells returns how many cells go left. Halving every time would leave cells up to twice as
// long as they are wide, so it counts the slabs that square cells would make, and cuts between two.
func leftCells(sides []side, cells int) int {
	if len(sides) < 2 {
		return cells / 2
	}
	slabs := max(2, math.Round(sides[0].width/CellSide(widthsOf(sides), float64(cells))))
	return max(1, int(math.Round(float64(cells)*math.Floor(slabs/2)/slabs)))
}

// unevenness returns the factor by which the cells made of these rows miss their size.
func unevenness(rows int, cellRows float64) float64 {
	ratio := float64(rows) / float64(cellsIn(rows, cellRows)) / cellRows
	return max(ratio, 1/ratio)
}

// CellSide returns the side of the squarest cells that a box of these widths can be cut into. A key
// that is narrower than that is not cut at all. For 16 cells, a box of 1 by 1 gives 0.25, and one of
// 1 by 0.01 gives 0.0625.
func CellSide(widths []float64, cells float64) float64 {
	widths = slices.Sorted(slices.Values(widths))
	for {
		volume := 1 / max(cells, 1)
		for _, width := range widths {
			volume *= width
		}
		side := math.Pow(volume, 1/float64(len(widths)))
		if side <= widths[0] || len(widths) == 1 {
			return side
		}
		widths = widths[1:]
	}
}
