// Package exprtest makes random filters, together with their answers from a naive evaluator
// that shares no code with expr.
package exprtest

import (
	"cmp"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/x448/float16"

	"flightd/internal/vec"
)

// Cell is nil for NULL, or else a *big.Rat (a boolean, a number or seconds), a float64, a string,
// or Unordered.
type Cell any

// Unordered stands for any list, map, struct or calendar interval.
type Unordered struct{}

// Cells returns the values of a plain array.
func Cells(a arrow.Array) []Cell {
	cells, valid := make([]Cell, a.Len()), vec.Validity(a.Data())
	for row := range cells {
		if valid.Has(row) {
			cells[row] = cell(a, row)
		}
	}
	return cells
}

func cell(a arrow.Array, row int) Cell {
	switch a := a.(type) {
	case *array.Boolean:
		return big.NewRat(map[bool]int64{true: 1}[a.Value(row)], 1)
	case *array.Float16:
		return float64(float16.Frombits(a.Value(row).Uint16()).Float32())
	case *array.Float32:
		return float64(a.Value(row))
	case *array.Float64:
		return a.Value(row)
	case *array.String:
		return a.Value(row)
	case interface{ Value(int) []byte }:
		return string(a.Value(row))
	}
	t := a.DataType()
	step := stepOf(t)
	if step == nil {
		return Unordered{}
	}
	n, width := new(big.Int), vec.Width(t)
	for i, b := range vec.FixedBytes(a.Data())[row*width:][:width] {
		digit := int64(b)
		if i == width-1 && !arrow.IsUnsignedInteger(t.ID()) {
			digit = int64(int8(b))
		}
		n.Add(n, new(big.Int).Lsh(big.NewInt(digit), uint(8*i)))
	}
	return step.Mul(step, new(big.Rat).SetInt(n))
}

// stepOf returns what one stored integer is worth, or nil if t is not an exact type.
func stepOf(t arrow.DataType) *big.Rat {
	switch t := t.(type) {
	case *arrow.Date32Type:
		return big.NewRat(86400, 1)
	case *arrow.Date64Type:
		return big.NewRat(1, 1000)
	case arrow.TemporalWithUnit:
		return big.NewRat(int64(t.TimeUnit().Multiplier()), 1e9)
	case arrow.DecimalType:
		return new(big.Rat).SetFrac(big.NewInt(1), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.GetScale())), nil))
	}
	if arrow.IsInteger(t.ID()) {
		return big.NewRat(1, 1)
	}
	return nil
}

// Compare orders two cells of one kind, with NULL first and NaN last.
func Compare(a, b Cell) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	switch a := a.(type) {
	case *big.Rat:
		return a.Cmp(b.(*big.Rat))
	case float64:
		if math.IsNaN(a) || math.IsNaN(b.(float64)) {
			return -cmp.Compare(a, b.(float64))
		}
		return cmp.Compare(a, b.(float64))
	}
	return strings.Compare(a.(string), b.(string))
}

// truth is ordered so that AND is min, OR is max and NOT is negation.
type truth int

const (
	no truth = iota - 1
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

func compare(a Cell, op string, b Cell) truth {
	if a == nil || b == nil {
		return unknown
	}
	return truthOf(strings.Contains(op, [...]string{"<", "=", ">"}[Compare(a, b)+1]))
}

func like(s, pattern []rune) bool {
	switch {
	case len(pattern) == 0:
		return len(s) == 0
	case pattern[0] == '%':
		return like(s, pattern[1:]) || len(s) > 0 && like(s[1:], pattern)
	}
	return len(s) > 0 && (pattern[0] == '_' || pattern[0] == s[0]) && like(s[1:], pattern[1:])
}

func localDay(c Cell, t arrow.DataType) Cell {
	if c == nil {
		return nil
	}
	instant := c.(*big.Rat)
	zone, _ := time.LoadLocation(t.(*arrow.TimestampType).TimeZone)
	_, offset := time.Unix(new(big.Int).Div(instant.Num(), instant.Denom()).Int64(), 0).In(zone).Zone()
	days := new(big.Rat).Add(instant, big.NewRat(int64(offset), 1))
	days.Quo(days, big.NewRat(86400, 1))
	whole := new(big.Int).Div(days.Num(), days.Denom())
	return days.Mul(days.SetInt(whole), big.NewRat(86400, 1))
}
