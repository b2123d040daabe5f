package aggregate

import "unsafe"

// fewGroups is the most groups that a byte can number. With no more than that, a batch's totals are first gathered
// in an array, whose loops need no checks of bounds or overflow and so take half the time.
const fewGroups = 256

// hasFewGroups reports whether such totals repay the work of adding them to this many groups.
func (a *assignment) hasFewGroups(groups int) bool { return groups <= min(fewGroups, a.rows/2) }

func countFew(totals *[fewGroups]int64, groups []int32) {
	i := 0
	for ; i+4 <= len(groups); i += 4 {
		g := (*[4]int32)(groups[i : i+4])
		totals[byte(g[0])]++
		totals[byte(g[1])]++
		totals[byte(g[2])]++
		totals[byte(g[3])]++
	}
	for _, g := range groups[i:] {
		totals[byte(g)]++
	}
}

// sumFew returns false if the totals may have overflowed.
func sumFew[T signed](totals *[fewGroups]int64, groups []int32, values []T) bool {
	// 2^15 values that are within ±2^47 cannot overflow, nor can any array of narrower ones.
	const most, bias = 1 << 15, 1 << 47
	wide, biased, i := unsafe.Sizeof(values[0]) == 8, int64(0), 0
	for groups = groups[:len(values)]; i+4 <= len(values); i += 4 {
		g, v := (*[4]int32)(groups[i:i+4]), (*[4]T)(values[i:i+4])
		a, b, c, d := int64(v[0]), int64(v[1]), int64(v[2]), int64(v[3])
		totals[byte(g[0])] += a
		totals[byte(g[1])] += b
		totals[byte(g[2])] += c
		totals[byte(g[3])] += d
		if wide {
			biased |= (a + bias) | (b + bias) | (c + bias) | (d + bias)
		}
	}
	for ; i < len(values); i++ {
		totals[byte(groups[i])] += int64(values[i])
		biased |= int64(values[i]) + bias
	}
	return !wide || uint64(biased) < 2*bias && len(values) <= most
}
