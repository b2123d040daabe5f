package function

import (
	"math"

	"flightd/internal/value"
)

// Floats has the functions that take any number as a double, and return a double.
var Floats = ByName(map[string]func(float64) float64{
	"sqrt": math.Sqrt, "exp": math.Exp, "ln": math.Log, "log log10": math.Log10, "log2": math.Log2,
})

// Round returns the function that rounds to so many digits after the point, or before it if digits is negative.
// Halves round away from zero.
func Round(digits int) func(float64) float64 {
	if digits < 0 {
		step := min(math.Pow10(-digits), math.MaxFloat64)
		return func(x float64) float64 { return math.Round(x/step) * step }
	}
	scale := math.Pow10(digits)
	return func(x float64) float64 {
		if rounded := math.Round(x*scale) / scale; !math.IsInf(rounded, 0) && !math.IsNaN(rounded) {
			return rounded
		}
		return x
	}
}

// RoundDigits returns the function that rounds the last digits off an integer, and then appends some zeros,
// which are no more than the digits. It returns false for a number that is too long.
func RoundDigits(digits, zeros int32, direction value.Rounding) func(int64) (int64, bool) {
	const most = 1e18
	if digits > 18 {
		return func(int64) (int64, bool) { return 0, false }
	}
	step, factor := int64(math.Pow10(int(digits))), int64(math.Pow10(int(zeros)))
	divisor := NewDivisor(step)
	return func(n int64) (int64, bool) {
		var bias int64
		switch direction {
		case value.Ceiling:
			bias = step - 1
		case value.Nearest:
			bias = (step + n>>63) / 2
		}
		return divisor.Floor(n+bias) * factor, -most <= n && n <= most
	}
}
