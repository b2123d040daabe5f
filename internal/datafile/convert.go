package datafile

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"flightd/internal/simd"
	"flightd/internal/vec"
)

// converter changes fixed-width values between Arrow's form and Parquet's. It overwrites all of dst.
type converter interface {
	// toParquet stores the nearest values that it can, and reports whether they are exact.
	toParquet(dst, src []byte) (exact bool)
	fromParquet(dst, src []byte)
}

// smallInteger stores narrow integers as INT32.
type smallInteger[T int8 | uint8 | int16 | uint16] struct{}

func (smallInteger[T]) toParquet(dst, src []byte) bool {
	convertAll[int32, T](dst, src)
	return true
}

func (smallInteger[T]) fromParquet(dst, src []byte) { convertAll[T, int32](dst, src) }

func convertAll[To, From vec.Number](dst, src []byte) {
	out := vec.View[To](dst)
	for i, v := range vec.View[From](src) {
		out[i] = To(v)
	}
}

// secondsAsMillis stores times in Parquet's coarsest unit.
type secondsAsMillis[T integer] struct{}

func (secondsAsMillis[T]) toParquet(dst, src []byte) bool {
	limit := T(int64(math.MaxInt64)>>(64-widthOf(T(-1)))) / 1000
	out, exact := vec.View[T](dst), true
	for i, v := range vec.View[T](src) {
		nearest := min(max(v, -limit), limit)
		out[i], exact = nearest*1000, exact && nearest == v
	}
	return exact
}

func (secondsAsMillis[T]) fromParquet(dst, src []byte) {
	out := vec.View[T](dst)
	for i, v := range vec.View[T](src) {
		out[i] = v / 1000
	}
}

// millisAsDays stores a date64 as the day that it falls in.
type millisAsDays struct{}

const millisPerDay = 86_400_000

func (millisAsDays) toParquet(dst, src []byte) bool {
	out, exact := vec.View[int32](dst), true
	for i, v := range vec.View[int64](src) {
		floor := v/millisPerDay + v%millisPerDay>>63
		day := min(max(floor, math.MinInt32), math.MaxInt32)
		out[i], exact = int32(day), exact && day*millisPerDay == v
	}
	return exact
}

func (millisAsDays) fromParquet(dst, src []byte) {
	out := vec.View[int64](dst)
	for i, v := range vec.View[int32](src) {
		out[i] = int64(v) * millisPerDay
	}
}

// decimalAsInteger keeps the lowest of a decimal's words. The others only repeat its sign,
// unless the value has more digits than its type allows.
type decimalAsInteger[T integer] struct{ words int }

func (c decimalAsInteger[T]) toParquet(dst, src []byte) bool {
	if c.words == 2 && unsafe.Sizeof(T(0)) == 8 {
		return simd.Narrow128(vec.View[int64](dst), vec.View[[2]int64](src))
	}
	in, out := vec.View[T](src), vec.View[T](dst)
	var lost T
	for i := range out {
		v := in[i*c.words]
		for _, word := range in[i*c.words+1 : (i+1)*c.words] {
			lost |= word ^ T(int64(v)>>63)
		}
		out[i] = v
	}
	return lost == 0
}

func (c decimalAsInteger[T]) fromParquet(dst, src []byte) {
	if pairs := vec.View[[2]int64](dst); c.words*int(unsafe.Sizeof(T(0))) == 16 {
		for i, v := range vec.View[T](src) {
			pairs[i][0], pairs[i][1] = int64(v), int64(v)>>63
		}
		return
	}
	out := vec.View[T](dst)
	for i, v := range vec.View[T](src) {
		words := out[i*c.words : (i+1)*c.words]
		for word := range words {
			words[word] = T(int64(v) >> 63)
		}
		words[0] = v
	}
}

// decimalAsBytes stores decimals of width bytes as big-endian integers of size bytes.
type decimalAsBytes struct{ width, size int }

func (c decimalAsBytes) toParquet(dst, src []byte) bool {
	exact := true
	for i := range len(src) / c.width {
		value, stored := src[i*c.width:][:c.width], dst[i*c.size:][:c.size]
		exact = copySigned(stored, value) && exact
		slices.Reverse(stored)
	}
	return exact
}

func (c decimalAsBytes) fromParquet(dst, src []byte) {
	if pairs := vec.View[[2]int64](dst); c.width == 16 {
		// Over 18 digits take over 8 bytes, so the first 8 and the last 8 overlap or meet.
		for i := range len(src) / c.size {
			stored := src[i*c.size:][:c.size]
			pairs[i][0], pairs[i][1] = int64(binary.BigEndian.Uint64(stored[c.size-8:])), int64(binary.BigEndian.Uint64(stored))>>(8*(16-c.size))
		}
		return
	}
	buffer := make([]byte, c.size)
	for i := range len(src) / c.size {
		value := buffer[:copy(buffer, src[i*c.size:])]
		slices.Reverse(value)
		copySigned(dst[i*c.width:][:c.width], value)
	}
}

// copySigned copies a little-endian signed integer, and reports whether it fits.
func copySigned(dst, src []byte) bool {
	n := copy(dst, src)
	sign := byte(int8(dst[n-1]) >> 7)
	for i := n; i < len(dst); i++ {
		dst[i] = sign
	}
	return !slices.ContainsFunc(src[n:], func(b byte) bool { return b != sign })
}
