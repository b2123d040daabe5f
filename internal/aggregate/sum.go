package aggregate

import (
	"math"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate/form"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func planSum(c Call) (plan, error) {
	t := c.Args[0]
	if !isNumber(t) && t.ID() != arrow.BOOL {
		return c.refuse("a number")
	}
	p := planTotal(t)
	if vec.IsFloat(t) {
		p.finish = func(counts []int64, state []arrow.Array) (arrow.Array, error) {
			return vec.NewFixed(float64Type, nonZero(counts), vec.Values[float64](state[0].Data())), nil
		}
		return p, nil
	}
	p.finish = func(counts []int64, state []arrow.Array) (arrow.Array, error) {
		sums := savedSums(state)
		if len(sums) == 1 {
			return form.FromIntegers(p.result, nonZero(counts), sums[0]), nil
		}
		return c.exactResults(p.result, counts, func(i int) value.Value {
			return value.BigDecimal(sums.at(i), value.UnitOf(t).Scale)
		})
	}
	return p, nil
}

func planCountIf(c Call) (plan, error) {
	if id := c.Args[0].ID(); id != arrow.BOOL && id != arrow.NULL {
		return c.refuse("a condition")
	}
	return planSum(c)
}

// planTotal plans what sum and avg share. Its result is that of sum.
func planTotal(t arrow.DataType) plan {
	if vec.IsFloat(t) {
		return plan{result: float64Type, state: floatSumState, summaryType: float64Type, summarize: floatSumOf}
	}
	p, digits := plan{result: &arrow.Decimal128Type{Precision: 38}}, 2
	if decimal, ok := t.(arrow.DecimalType); ok {
		p.result, digits = &arrow.Decimal128Type{Precision: 38, Scale: decimal.GetScale()}, 3
		if decimal.GetPrecision() > 38 {
			p.result, digits = &arrow.Decimal256Type{Precision: 76, Scale: decimal.GetScale()}, 5
		}
	}
	p.state = stateKind{"sum " + t.String(), slices.Repeat([]arrow.DataType{int64Type}, digits), func() accumulator {
		return &exactSum{digits: make(digitSums, 1, digits)}
	}}
	if value.KindOf(t).IsNumber() {
		p.summaryType, p.summarize = p.result, exactSumOf(p.result)
	}
	return p
}

func planAverage(c Call) (plan, error) {
	t := c.Args[0]
	if isTime(t) {
		return planAverageTime(c), nil
	} else if !isNumber(t) {
		return c.refuse("a number or a time")
	}
	p, scale := planTotal(t), math.Pow10(int(value.UnitOf(t).Scale))
	p.result = float64Type
	p.finish = func(counts []int64, state []arrow.Array) (arrow.Array, error) {
		var sums []float64
		if vec.IsFloat(t) {
			sums = slices.Clone(vec.Values[float64](state[0].Data()))
		} else {
			sums = savedSums(state).floats()
		}
		for i, count := range counts {
			sums[i] /= float64(count) * scale
		}
		return vec.NewFixed(float64Type, nonZero(counts), sums), nil
	}
	return p, nil
}

func planAverageTime(c Call) plan {
	t := c.Args[0]
	unit := fineUnit(t)
	if value.KindOf(t).Family() == value.KindTimestamp && value.ZoneName(t) == "" &&
		!arrow.TypeEqual(t, &arrow.TimestampType{Unit: arrow.Microsecond}) {
		unit = arrow.Nanosecond // as in DuckDB
	}
	result := timeIn(t, unit)
	ticks := value.UnitOf(result).Count(value.UnitOf(t).Value(1), value.Floor).Unscaled()
	return plan{result: result, state: planTotal(t).state, finish: func(counts []int64, state []arrow.Array) (arrow.Array, error) {
		sums := savedSums(state)
		return c.exactResults(result, counts, func(i int) value.Value {
			// Halves round towards zero.
			sum := sums.at(i)
			sum.Mul(sum, ticks).Add(sum, big.NewInt(int64(sum.Sign())*((counts[i]-1)/2)))
			return value.BigDecimal(sum.Quo(sum, big.NewInt(counts[i])), value.UnitOf(result).Scale)
		})
	}}
}

var floatSumState = stateKind{"float sum", []arrow.DataType{float64Type}, func() accumulator { return new(floatSum) }}

type floatSum struct{ sums []float64 }

func (s *floatSum) grow(groups int) { s.sums = extend(s.sums, groups) }
func (s *floatSum) free()           { free(s.sums) }
func (s *floatSum) size() int       { return sizeOf(s.sums) }

func (s *floatSum) update(rows *assignment, args []vec.Column) {
	sums, values := s.sums, form.Floats(rows.arena, args[0])
	if rows.runs != nil {
		for _, r := range rows.runs {
			sums[r.group] += sumFloats(values[r.from:r.to])
		}
		return
	}
	values = values[:len(rows.groups)]
	for i, g := range rows.groups {
		sums[g] += values[i]
	}
}

// sumFloats keeps four sums, so that no addition waits for the one before it.
func sumFloats(values []float64) float64 {
	var a, b, c, d float64
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d = a+values[0], b+values[1], c+values[2], d+values[3]
	}
	for _, v := range values {
		a += v
	}
	return (a + b) + (c + d)
}

func (s *floatSum) save(groups []int32) []arrow.Array {
	return []arrow.Array{vec.NewFixed(float64Type, nil, form.Gather(nil, s.sums, groups))}
}

func (s *floatSum) merge(rows *assignment, state []arrow.Array) { s.update(rows, columnsOf(state)) }
