package value

import "math"

// Numbering returns a map from the values between low and high to finite numbers in the same
// order. Strings count from the end of their common prefix.
func Numbering(low, high Value) func(Value) float64 {
	if !low.IsText() {
		return func(v Value) float64 { return max(-math.MaxFloat64, min(v.Float(), math.MaxFloat64)) }
	}
	a, b := low.Text(), high.Text()
	prefix := 0
	for prefix < min(len(a), len(b)) && a[prefix] == b[prefix] {
		prefix++
	}
	return func(v Value) float64 {
		text := v.Text()
		return float64(Prefix(text[min(prefix, len(text)):]))
	}
}
