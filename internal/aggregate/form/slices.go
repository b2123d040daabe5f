package form

import "flightd/internal/vec"

// Gather returns some elements of a slice. T may have pointers only if the arena is nil.
func Gather[T any, I int32 | uint16](arena *vec.Arena, values []T, positions []I) []T {
	out := vec.Alloc[T](arena, len(positions))
	gatherInto(out, values, positions)
	return out
}

func gatherInto[T any, I int32 | uint16](out, values []T, positions []I) {
	i := 0
	for out = out[:len(positions)]; i+4 <= len(positions); i += 4 {
		to, at := (*[4]T)(out[i:i+4]), (*[4]I)(positions[i:i+4])
		to[0], to[1], to[2], to[3] = values[at[0]], values[at[1]], values[at[2]], values[at[3]]
	}
	for ; i < len(positions); i++ {
		out[i] = values[positions[i]]
	}
}

// Bitmap returns n bits.
func Bitmap(n int, isSet func(int) bool) []byte {
	bits := vec.NewBitmap(n)
	for i := range n {
		bits[i/8] |= byte(vec.Bit(isSet(i))) << (i % 8)
	}
	return bits
}
