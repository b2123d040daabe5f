package layout

import "slices"

const (
	// Strays are at most strayShare of a file's rows, and span at least strayWidth of its range.
	strayShare = 0.1
	strayWidth = 0.4
)

// peel cuts off the few rows that stretch a file far along some key, as late rows do in a live
// feed. Cuts near the middle would leave some of them in every row group. It returns the rest,
// which are to make about this many cells, and each lot of strays.
func (s *space) peel(rows []int32, cells int) (rest []int32, strays [][]int32) {
	sides := s.sides(rows)
	if cells < 2 || len(sides) < 2 {
		return rows, nil
	}
	cellSide := edge(widthsOf(sides), float64(cells))
	for _, side := range sides {
		a := s.axes[side.axis]
		for _, upper := range []bool{false, true} {
			at := int(float64(len(rows)) * strayShare)
			if upper {
				at = len(rows) - 1 - at
			}
			code, _, _ := s.nth(rows, a.codes, at)
			low, high := extent(rows, a.codes)
			kept := a.width(code, high)
			if upper {
				kept = a.width(low, code)
			}
			if whole := a.width(low, high); whole-kept < max(strayWidth*whole, cellSide/4) {
				continue
			}
			left := s.divide(rows, cut{side.axis, rowWith(rows, a.codes, code), upper})
			if upper {
				rows, strays = rows[:left], append(strays, rows[left:])
			} else {
				rows, strays = rows[left:], append(strays, rows[:left])
			}
		}
	}
	return rows, strays
}

func rowWith(rows []int32, codes []uint64, code uint64) int32 {
	return rows[slices.IndexFunc(rows, func(row int32) bool { return codes[row] == code })]
}
