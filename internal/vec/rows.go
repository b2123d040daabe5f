package vec

import "slices"

// firstRows lets AppendRows fill a row group's selection with one copy.
var firstRows = func() (rows [8192]int32) {
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}()

// AppendRows appends the row numbers from 0 up to n.
func AppendRows(dst []int32, n int) []int32 {
	dst = append(slices.Grow(dst, n), firstRows[:min(n, len(firstRows))]...)
	for row := len(firstRows); row < n; row++ {
		dst = append(dst, int32(row))
	}
	return dst
}

// Bit returns 1 for true and 0 for false. It compiles to no branch.
func Bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// IsRange reports whether ascending rows are consecutive, and at least one.
func IsRange(rows []int32) bool {
	return len(rows) > 0 && int(rows[len(rows)-1]-rows[0])+1 == len(rows)
}
