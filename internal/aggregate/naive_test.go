package aggregate

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// cell is one value of any type.
type cell struct {
	null  bool
	value value.Value
	items []cell
}

func cellAt(a arrow.Array, row int) (c cell) {
	if !vec.Validity(a.Data()).Has(row) {
		return cell{null: true}
	}
	switch a := a.(type) {
	case *array.Struct:
		for i := range a.NumField() {
			c.items = append(c.items, cellAt(a.Field(i), row))
		}
	case array.ListLike:
		for from, to := a.ValueOffsets(row); from < to; from++ {
			c.items = append(c.items, cellAt(a.ListValues(), int(from)))
		}
	default:
		if c.value = value.At(a, row); !value.Orderable(a.DataType()) {
			width := vec.Width(a.DataType())
			c.value = value.Text(string(vec.FixedBytes(a.Data())[row*width:][:width]))
		}
	}
	return c
}

func compareCells(a, b cell) int {
	return cmp.Or(vec.Bit(a.null)-vec.Bit(b.null), value.Compare(a.value, b.value), compareRows(a.items, b.items))
}

func compareRows(a, b []cell) int { return slices.CompareFunc(a, b, compareCells) }

func rowAt(columns []arrow.Array, row int) (cells []cell) {
	for _, a := range columns {
		cells = append(cells, cellAt(a, row))
	}
	return cells
}

// expected is a result, and how far from it a number may be.
type expected struct {
	cell
	tolerance float64
}

func exactly(v value.Value) expected { return expected{cell: cell{value: v}} }

func (e expected) matches(got cell) bool {
	if math.IsInf(e.tolerance, 0) || math.IsNaN(e.tolerance) {
		return !got.null // Whether floats overflow depends on their order.
	}
	return compareCells(e.cell, got) == 0 || e.tolerance > 0 && !got.null && math.Abs(e.value.Float()-got.value.Float()) <= e.tolerance
}

// naive computes a call from the arguments of one group's rows.
func naive(c Call, rows [][]cell) expected {
	rows = slices.DeleteFunc(rows, func(args []cell) bool { return slices.ContainsFunc(args, func(c cell) bool { return c.null }) })
	if slices.SortFunc(rows, compareRows); c.Distinct {
		rows = slices.CompactFunc(rows, func(a, b []cell) bool { return compareRows(a, b) == 0 })
	}
	n := len(rows)
	switch {
	case c.Function == "count":
		return exactly(value.Int(int64(n)))
	case n == 0 || n == 1 && strings.HasSuffix(c.Function, "_samp"):
		return expected{cell: cell{null: true}}
	}
	bySecond := func(a, b []cell) int { return compareCells(a[1], b[1]) }
	switch c.Function {
	case "min", "bool_and", "any_value":
		return expected{cell: rows[0][0]}
	case "max", "bool_or":
		return expected{cell: rows[n-1][0]}
	case "arg_min":
		return expected{cell: slices.MinFunc(rows, bySecond)[0]}
	case "arg_max":
		return expected{cell: slices.MaxFunc(rows, bySecond)[0]}
	case "median", "quantile_cont":
		return naiveQuantile(c, rows)
	}
	return naiveArithmetic(c, rows)
}

func naiveQuantile(c Call, rows [][]cell) expected {
	if c.Function == "median" {
		c.Fraction = 0.5
	}
	position := c.Fraction * float64(len(rows)-1)
	low, high := rows[int(position)][0], rows[int(math.Ceil(position))][0]
	if !isNumber(c.Args[0]) && !isTime(c.Args[0]) {
		return expected{cell: low}
	}
	a, b, weight := low.value.Float(), high.value.Float(), position-math.Floor(position)
	return about(c, a*(1-weight)+b*weight, max(math.Abs(a), math.Abs(b)))
}

// about allows for the rounding of numbers of some magnitude, and for that of the result to its type.
func about(c Call, f, magnitude float64) expected {
	t, _ := c.Type()
	tolerance := magnitude*1e-11 + 1e-150
	switch {
	case !vec.IsFloat(t):
		tolerance += value.UnitOf(t).Value(1).Float()
	case vec.Width(t) < 8:
		tolerance += magnitude*1e-3 + 1e-7
	}
	return expected{cell{value: value.Float(f)}, tolerance}
}

func naiveArithmetic(c Call, rows [][]cell) expected {
	n, exact, sum, magnitude := float64(len(rows)), value.Int(0), 0.0, 0.0
	for _, args := range rows {
		v := args[0].value
		if sum, magnitude = sum+v.Float(), magnitude+math.Abs(v.Float()); v.IsExact() {
			exact = value.Add(exact, v)
		}
	}
	switch {
	case c.Function == "sum" && !vec.IsFloat(c.Args[0]):
		return exactly(exact)
	case c.Function == "sum":
		return about(c, sum, magnitude)
	case c.Function == "avg":
		return about(c, sum/n, magnitude/n)
	case !(magnitude < 1e150):
		return about(c, 0, math.Inf(1))
	}
	squares := new(big.Float)
	for _, args := range rows {
		squares.Add(squares, big.NewFloat(math.Pow(args[0].value.Float()-sum/n, 2)))
	}
	variance, _ := squares.Float64()
	if variance /= n - float64(vec.Bit(strings.HasSuffix(c.Function, "_samp"))); strings.HasPrefix(c.Function, "stddev") {
		return about(c, math.Sqrt(variance), magnitude)
	}
	return about(c, variance, magnitude*magnitude/n)
}
