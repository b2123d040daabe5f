package order

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"flightd/layout/cost"
)

const (
	// A cut must fall between two distinct values, so it can leave cells too large or too small.
	// If they are off by more than fairUnevenness times, the next widest key is tried. If every key
	// is off by more than worstUnevenness, the rows are cut by count, through equal values.
	fairUnevenness  = 1.5
	worstUnevenness = 2.0
	// With cellSampleRows sampled for each cell, the cells' sizes differ by about 3%.
	cellSampleRows = 1 << 10
	golden         = 0x9E3779B97F4A7C15
)

// A node is a cut with two sides, or a leaf.
type node struct {
	cut
	left, right *node
	// A leaf has rows, which are to make this many cells.
	rows  []int32
	cells int
	// box is set in a leaf of the learned tree.
	box cost.Box
}

// leaves appends the leaves under n, in order.
func (n *node) leaves(to []*node) []*node {
	if n.left == nil {
		return append(to, n)
	}
	return n.right.leaves(n.left.leaves(to))
}

// grow reorders rows into about the given number of cells. It stops at leaves that hold no more
// than leafCells of them. The rows are to make this many row groups in the end, and the learned tree may cut
// off as little as one of those.
func (s *space) grow(rows []int32, cells, leafCells, groups int) *node {
	cellRows, groupRows := float64(len(rows))/float64(cells), float64(len(rows))/float64(max(cells, groups))
	var grow func(rows []int32, box cost.Box) *node
	grow = func(rows []int32, box cost.Box) *node {
		cells := cellsIn(len(rows), cellRows)
		if cells <= leafCells || len(rows) < 2 {
			return &node{rows: rows, cells: cells, box: box}
		}
		var c cut
		var leftBox, rightBox cost.Box
		if s.ranker == nil {
			c = s.chooseFromSample(rows, min(cells, len(rows)))
		} else {
			c, box = s.chooseLearned(rows, min(cellsIn(len(rows), groupRows), len(rows)), box)
			leftBox, rightBox = s.ranker.boxesAfter(c, box)
		}
		left := s.divide(rows, c)
		return &node{cut: c, left: grow(rows[:left], leftBox), right: grow(rows[left:], rightBox)}
	}
	if s.ranker == nil {
		return grow(rows, nil)
	}
	return grow(rows, s.ranker.boxOf(rows))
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

// chooseFromSample is choose on some of the rows, if they are many. A cut by count is made from all, as the
// sample may have missed the few rows that differ.
func (s *space) chooseFromSample(rows []int32, cells int) cut {
	if stride := len(rows) / (cells * cellSampleRows); stride >= 4 {
		s.sample = s.sample[:0]
		for from := 0; from+stride <= len(rows); from += stride {
			// The place in each stretch varies, or rows that repeat with a period could all be alike.
			place, _ := bits.Mul64(uint64(from)*uint64(from)*golden, uint64(stride))
			s.sample = append(s.sample, rows[from+int(place)])
		}
		if c := s.choose(s.sample, cells); c.axis != byCount {
			return c
		}
	}
	return s.choose(rows, cells)
}

// choose returns a cut that leaves rows on both sides: on the widest key that has a gap between
// two values near the wanted share.
func (s *space) choose(rows []int32, cells int) cut {
	sides := s.sides(rows)
	cellRows := float64(len(rows)) / float64(cells)
	wanted := len(rows) * leftCells(sides, cells) / cells
	best, least := cut{axis: byCount}, worstUnevenness
	for _, side := range sides {
		c, uneven := s.cutNear(rows, side.axis, wanted, cellRows)
		if uneven <= fairUnevenness {
			return c
		}
		if uneven <= least {
			best, least = c, uneven
		}
	}
	if best.axis == byCount {
		best.pivot = s.nthRow(rows, wanted)
	}
	return best
}

// cutNear returns a cut on one key that sends about the wanted number of rows left, and how uneven it leaves the cells.
// Of the two gaps beside the value at that place it takes the nearer, unless that is unfair and the other no worse.
func (s *space) cutNear(rows []int32, axis, wanted int, cellRows float64) (cut, float64) {
	codes := s.axes[axis].codes
	code, less, equal := s.nth(rows, codes, wanted)
	near, far := less, less+equal
	if far-wanted < wanted-near {
		near, far = far, near
	}
	uneven := unevenSides(near, len(rows), cellRows)
	if other := unevenSides(far, len(rows), cellRows); uneven > fairUnevenness && other <= uneven {
		near, uneven = far, other
	}
	return cut{axis, rowWith(rows, codes, code), near > less}, uneven
}

// sides returns the keys on which the rows differ, widest first.
func (s *space) sides(rows []int32) []side {
	var sides []side
	for i, a := range s.axes {
		if low, high := extent(rows, a.codes); low < high {
			sides = append(sides, side{i, a.width(low, high)})
		}
	}
	return widestFirst(sides)
}

func widestFirst(sides []side) []side {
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

// unevenSides returns the unevenness of the worse side of a cut.
func unevenSides(left, rows int, cellRows float64) float64 {
	return max(unevenness(left, cellRows), unevenness(rows-left, cellRows))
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
