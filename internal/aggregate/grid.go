package aggregate

import "math/bits"

// A grid numbers evenly spaced words, such as the hours of a timestamp, without a division.
type grid struct {
	first int64
	// The stride is an odd number times 2^zeros. inverse times that odd number is 1, modulo 2^64.
	inverse uint64
	zeros   int
}

func newGrid(first int64, stride uint64) grid {
	zeros := bits.TrailingZeros64(stride)
	odd := stride >> zeros
	inverse := odd // It is right in 3 bits, and each step of Newton's method doubles those.
	for range 5 {
		inverse *= 2 - odd*inverse
	}
	return grid{first, inverse, zeros}
}

// position returns n for first + n*stride. No two words have the same position, whether or not they are on the grid.
func (g grid) position(word int64) uint64 {
	return bits.RotateLeft64(uint64(word-g.first)*g.inverse, -g.zeros)
}

// spacing returns the least of some words, the greatest stride that reaches them all from there, and the number of
// strides to the greatest. The first list may not be empty.
func spacing(lists [][]int64) (least int64, stride, span uint64) {
	least, greatest := lists[0][0], lists[0][0]
	for _, words := range lists {
		for _, word := range words {
			least, greatest = min(least, word), max(greatest, word)
		}
	}
	for _, words := range lists {
		for i := 0; i < len(words) && stride != 1; i++ {
			for rest := uint64(words[i] - least); rest != 0; { // Euclid's algorithm
				if rest >= stride && stride != 0 {
					rest %= stride
				} else {
					stride, rest = rest, stride
				}
			}
		}
	}
	stride = max(stride, 1)
	return least, stride, uint64(greatest-least) / stride
}
