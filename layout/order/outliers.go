package order

import "slices"

const (
	// Outliers are at most outlierShare of a file's rows, and span at least outlierWidth of its range.
	outlierShare = 0.1
	outlierWidth = 0.4
)

// splitOutliers cuts off the few rows that stretch a file far along some key, as late rows do in a live
// feed. Cuts near the middle would leave some of them in every row group. It returns the rest,
// which are to make about this many cells, and the outliers of each end of each key.
func (s *space) splitOutliers(rows []int32, cells int) (rest []int32, outliers [][]int32) {
	sides := s.sides(rows)
	if cells < 2 || len(sides) < 2 {
		return rows, nil
	}
	cellSide := CellSide(widthsOf(sides), float64(cells))
	for _, side := range sides {
		a := s.axes[side.axis]
		for _, upper := range []bool{false, true} {
			at := int(float64(len(rows)) * outlierShare)
			if upper {
				at = len(rows) - 1 - at
			}
			code, _, _ := s.nth(rows, a.codes, at)
			low, high := extent(rows, a.codes)
			kept := a.width(code, high)
			if upper {
				kept = a.width(low, code)
			}
			if whole := a.width(low, high); whole-kept < max(outlierWidth*whole, cellSide/4) {
				continue
			}
			left := s.divide(rows, cut{side.axis, rowWith(rows, a.codes, code), upper})
			if upper {
				rows, outliers = rows[:left], append(outliers, rows[left:])
			} else {
				rows, outliers = rows[left:], append(outliers, rows[:left])
			}
		}
	}
	return rows, outliers
}

func rowWith(rows []int32, codes []uint64, code uint64) int32 {
	return rows[slices.IndexFunc(rows, func(row int32) bool { return codes[row] == code })]
}
