package simd

import "math"

// Bounds32 returns the least and the greatest of one or more values.
func Bounds32(values []int32) (least, greatest int32) {
	if hasAVX2 && len(values) >= 8 {
		return bounds32AVX2(values)
	}
	return bounds32(values)
}

func bounds32(values []int32) (least, greatest int32) {
	least, greatest = values[0], values[0]
	for _, v := range values {
		least, greatest = min(least, v), max(greatest, v)
	}
	return least, greatest
}

//go:noescape
func bounds32AVX2(values []int32) (least, greatest int32)

// Sum32 adds values.
func Sum32(values []int32) int64 {
	if n := len(values) &^ 7; hasAVX2 && n > 0 {
		return sum32AVX2(values[:n]) + sum32(values[n:])
	}
	return sum32(values)
}

func sum32(values []int32) (sum int64) {
	for _, v := range values {
		sum += int64(v)
	}
	return sum
}

//go:noescape
func sum32AVX2(values []int32) int64

// Summarize64 returns the least and the greatest of every step-th word, and their sum, which wraps around. The step
// is 1, 2 or 4.
func Summarize64(words []int64, step int) (least, greatest, sum int64) {
	n := len(words) &^ 7
	if !hasAVX2 || n == 0 {
		return summarize64(words, step)
	}
	var lanes [3][8]int64
	summarize64AVX2(&lanes, words[:n])
	least, greatest, sum = summarize64(words[n:], step)
	for i := 0; i < 8; i += step {
		least, greatest, sum = min(least, lanes[0][i]), max(greatest, lanes[1][i]), sum+lanes[2][i]
	}
	return least, greatest, sum
}

func summarize64(words []int64, step int) (least, greatest, sum int64) {
	least, greatest = math.MaxInt64, math.MinInt64
	for i := 0; i < len(words); i += step {
		least, greatest, sum = min(least, words[i]), max(greatest, words[i]), sum+words[i]
	}
	return least, greatest, sum
}

//go:noescape
func summarize64AVX2(lanes *[3][8]int64, words []int64)

// Rises reports whether no value is less than the one before it.
func Rises(values []int32) bool {
	if n := (len(values) - 1) &^ 7; hasAVX2 && n > 0 {
		return risesAVX2(values[:n+1]) && rises(values[n:])
	}
	return rises(values)
}

func rises(values []int32) bool {
	for i := 1; i < len(values); i++ {
		if values[i] < values[i-1] {
			return false
		}
	}
	return true
}

//go:noescape
func risesAVX2(values []int32) bool

// Deltas32 sets dst[i] to values[i+1] - values[i], which wraps around.
func Deltas32(dst, values []int32) {
	n := 0
	if hasAVX2 && len(dst) >= 8 {
		n = len(dst) &^ 7
		deltas32AVX2(dst[:n], values[:n+1])
	}
	deltas(dst[n:], values[n:])
}

// Deltas64 is Deltas32 for wider values. It reports whether every difference fits.
func Deltas64(dst []int32, values []int64) (fits bool) {
	if n := len(dst) &^ 7; hasAVX2 && n > 0 {
		return deltas64AVX2(dst[:n], values[:n+1]) && deltas(dst[n:], values[n:])
	}
	return deltas(dst, values)
}

func deltas[T int32 | int64](dst []int32, values []T) (fits bool) {
	var lost T
	for i := range dst {
		delta := values[i+1] - values[i]
		dst[i], lost = int32(delta), lost|(delta^T(int32(delta)))
	}
	return lost == 0
}

//go:noescape
func deltas32AVX2(dst, values []int32)

//go:noescape
func deltas64AVX2(dst []int32, values []int64) (fits bool)

// Narrow128 copies the low word of each 128-bit integer, and reports whether all of them fit that.
func Narrow128(dst []int64, values [][2]int64) (fits bool) {
	if n := len(dst) &^ 3; hasAVX2 && n > 0 {
		fits = narrow128AVX2(dst[:n], values[:n])
		return narrow128(dst[n:], values[n:]) && fits
	}
	return narrow128(dst, values)
}

func narrow128(dst []int64, values [][2]int64) (fits bool) {
	var lost int64
	for i, v := range values[:len(dst)] {
		dst[i], lost = v[0], lost|(v[1]^v[0]>>63)
	}
	return lost == 0
}

//go:noescape
func narrow128AVX2(dst []int64, values [][2]int64) (fits bool)
