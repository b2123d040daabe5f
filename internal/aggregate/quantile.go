package aggregate

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate/form"
	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func planQuantile(c Call) (plan, error) {
	t := c.Args[0]
	p := plan{result: t}
	switch kind := value.KindOf(t); {
	case kind == value.KindInteger || kind == value.KindNull:
		p.result = float64Type
	case kind == value.KindTimestamp && c.Function == "median":
	case isTime(t):
		p.result = timeIn(t, fineUnit(t))
	case !kind.IsNumber() && c.Function != "median":
		return c.refuse("a number or a time")
	}
	switch {
	case c.Function == "median":
		c.Fraction = 0.5
	case !(math.Abs(c.Fraction) <= 1):
		return plan{}, fault.Invalid("quantile_cont takes a fraction from 0 to 1, and got %v", c.Fraction)
	case c.Fraction < 0: // It counts from the greatest value.
		c.Fraction++
	}
	if form.HasWords(t) {
		return planQuantileOf[int64](c, p.result, int64Type), nil
	}
	return planQuantileOf[string](c, p.result, arrow.BinaryTypes.Binary), nil
}

// planQuantileOf plans a call whose state lists each group's values in their form, which formType holds.
func planQuantileOf[T form.Value](c Call, result, formType arrow.DataType) plan {
	t, list := c.Args[0], arrow.ListOf(formType)
	state := stateKind{"values " + t.String(), []arrow.DataType{list}, func() accumulator { return &collector[T]{list: list} }}
	return plan{result: result, state: state, keepsValues: true, finish: func(counts []int64, state []arrow.Array) (arrow.Array, error) {
		below, above, weights := make([]T, len(counts)), make([]T, len(counts)), make([]float64, len(counts))
		for i, values := range savedLists[T](state[0]) {
			if len(values) > 0 {
				below[i], above[i], weights[i] = neighbours(values, c.Fraction)
			}
		}
		low := form.Build(t, nonZero(counts), below)
		if !isNumber(t) && !isTime(t) {
			return low, nil
		}
		return c.interpolate(result, counts, low, form.Build(t, nonZero(counts), above), weights)
	}}
}

// neighbours returns the values on each side of a quantile, and how far it is from the first to the second.
// It reorders values.
func neighbours[T form.Value](values []T, fraction float64) (below, above T, weight float64) {
	position, weight := math.Modf(fraction * float64(len(values)-1))
	k := int(position)
	if selectNth(values, k); weight == 0 {
		return values[k], values[k], 0
	}
	return values[k], slices.Min(values[k+1:]), weight
}

// selectNth puts at position k the value that sorting would, with no greater one before it and no lesser one after.
func selectNth[T form.Value](values []T, k int) {
	for len(values) > 12 {
		pivot := values[rand.IntN(len(values))]
		less := moveForward(values, func(v T) bool { return v < pivot })
		if k < less {
			values = values[:less]
			continue
		}
		notGreater := less + moveForward(values[less:], func(v T) bool { return v == pivot })
		if k < notGreater {
			return
		}
		values, k = values[notGreater:], k-notGreater
	}
	slices.Sort(values)
}

// moveForward puts the wanted values first, with no branch to mispredict, and counts them.
func moveForward[T form.Value](values []T, wanted func(T) bool) (n int) {
	for i, v := range values {
		values[i], values[n] = values[n], v
		n += vec.Bit(wanted(v))
	}
	return n
}

// interpolate returns the points between low and high. As in DuckDB, a decimal is cut off and a time is rounded.
func (c Call) interpolate(result arrow.DataType, counts []int64, low, high arrow.Array, weights []float64) (arrow.Array, error) {
	if vec.IsFloat(result) {
		from, to := form.Floats(nil, vec.ColumnOf(low)), form.Floats(nil, vec.ColumnOf(high))
		for i, weight := range weights {
			if weights[i] = from[i]; from[i] != to[i] {
				weights[i] = from[i]*(1-weight) + to[i]*weight
			}
		}
		return form.FromFloats(result, nonZero(counts), weights), nil
	}
	unit, fraction := value.UnitOf(result), exactFraction(c.Fraction)
	return c.exactResults(result, counts, func(i int) value.Value {
		// The weight is worked out again, since a float that is a little too small would lose a whole digit.
		position := value.Multiply(fraction, value.Int(counts[i]-1))
		weight := value.Subtract(position, position.Rescale(0, value.Floor))
		if math.Abs(weight.Float()-weights[i]) > 0.5 {
			weight = value.Int(int64(math.Round(weights[i])))
		}
		from := value.At(low, i)
		step := value.Multiply(value.Subtract(value.At(high, i), from), weight)
		switch point := value.Add(from, step); {
		case isTime(result):
			return value.Add(from, unit.Round(step, value.Nearest))
		case point.Float() < 0:
			return unit.Round(point, value.Ceiling)
		default:
			return unit.Round(point, value.Floor)
		}
	})
}

// exactFraction returns a fraction as it was written.
func exactFraction(f float64) value.Value {
	v, _ := value.ParseNumber(strconv.FormatFloat(f, 'f', 15, 64))
	return v
}
