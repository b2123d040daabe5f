package function

import (
	"math"
	"math/bits"
)

// DefaultOrigin is Monday 2000-01-03, from which buckets are counted, so that weeks start on Mondays.
const DefaultOrigin = 946_857_600

// Bucket returns the function that rounds down to origin plus a multiple of width, which is positive.
// All are in one unit, whichever that is.
func Bucket(width, origin int64) func(int64) int64 {
	origin = floorMod(origin, width)
	divisor := NewDivisor(width)
	return func(t int64) int64 { return divisor.Floor(t-origin)*width + origin }
}

// MonthBucket is Bucket for a width in months. Only the month of the origin counts.
func MonthBucket(width, origin int64) func(int64) int64 {
	bucket := Bucket(width, months(origin))
	return func(t int64) int64 { return monthStart(bucket(months(t))) }
}

// Divisor divides many numbers by one. A product with its reciprocal is several times faster than a division.
type Divisor struct{ by, reciprocal uint64 }

// NewDivisor takes a positive number.
func NewDivisor(by int64) Divisor { return Divisor{uint64(by), math.MaxUint64 / uint64(by)} }

// Floor divides n, and rounds down.
func (d Divisor) Floor(n int64) int64 {
	sign := n >> 63
	quotient, _ := bits.Mul64(uint64(n^sign), d.reciprocal) // It is right, or one short.
	quotient += (d.by - 1 - (uint64(n^sign) - quotient*d.by)) >> 63
	return int64(quotient) ^ sign
}
