package value_test

import (
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"

	"flightd/internal/value"
)

func TestFloatsTakeAnExponentWherePythonDoes(t *testing.T) {
	for want, f := range map[string]float64{
		"0.0": 0, "-0.0": math.Copysign(0, -1), "2.0": 2, "-19.99": -19.99, "0.0001": 1e-4, "9.9e-05": 9.9e-5,
		"9999999999999998.0": 1e16 - 2, "1e+16": 1e16, "nan": math.NaN(), "inf": math.Inf(1), "-inf": math.Inf(-1),
	} {
		assert.Equal(t, want, value.Float(f).Format(arrow.PrimitiveTypes.Float64))
		assert.Equal(t, !math.IsNaN(f) && !math.IsInf(f, 0), value.Float(f).IsFinite(), want)
	}
	assert.Equal(t, "0.1", value.Float(float64(float32(0.1))).Format(arrow.PrimitiveTypes.Float32))
}
