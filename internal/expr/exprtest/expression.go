package exprtest

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/testgen"
	"flightd/internal/value"
)

// Overflow is the Cell of a row whose evaluation fails.
type Overflow struct{}

// expression is the text of a value, and its naive evaluation.
type expression struct {
	text string
	at   func(row int) Cell
	// An exact number is computed in 38 digits with this scale if wide, and otherwise as an int64.
	wide  bool
	scale int
}

// Expression returns a random table, a random expression on it, and its value in each row. The
// expression is either arithmetic on exact numbers, or a choice among values of any one orderable type.
func Expression(rng *rand.Rand, rows int) (t Table, text string, cells []Cell) {
	types := slices.DeleteFunc(testgen.PlainTypes(), func(t arrow.DataType) bool { return !value.Orderable(t) })
	arithmetic := rng.IntN(3) > 0
	if types = []arrow.DataType{pick(rng, types...)}; arithmetic {
		n := arrow.PrimitiveTypes
		types = []arrow.DataType{
			n.Int8, n.Uint8, n.Int16, n.Int32, n.Uint32, n.Int64, n.Uint64, &arrow.Decimal32Type{Precision: 9, Scale: 2},
			&arrow.Decimal128Type{Precision: 12, Scale: 3}, &arrow.Decimal128Type{Precision: 20, Scale: 1},
		}
	}
	g := &generator{rng: rng}
	for i := range 1 + rng.IntN(3) {
		name, a := fmt.Sprintf("c%d", i), testgen.Array(rng, pick(rng, types...), rows)
		t, g.columns = t.With(name, a), append(g.columns, operand{name, a.DataType(), Cells(a)})
	}
	e := g.expression(1+rng.IntN(3), arithmetic)
	for row := range rows {
		cells = append(cells, e.checked(e.at(row), true))
	}
	return t, e.text, cells
}

func (g *generator) expression(depth int, arithmetic bool) expression {
	if depth == 0 {
		c := pick(g.rng, g.columns...)
		e := expression{text: c.name, at: func(row int) Cell { return c.cells[row] }, wide: arithmetic && c.typ.ID() == arrow.UINT64}
		if decimal, ok := c.typ.(arrow.DecimalType); ok && arithmetic {
			e.wide, e.scale = true, int(decimal.GetScale())
		}
		return e
	}
	a, b := g.expression(depth-1, arithmetic), g.expression(g.rng.IntN(depth), arithmetic)
	if arithmetic && g.rng.IntN(4) == 0 {
		text := pick(g.rng, "0", "1", "-3", "1000", "0.5", "-2.25", "3000000000")
		n, _ := new(big.Rat).SetString(text)
		scale, _ := n.FloatPrec()
		b = expression{text, func(int) Cell { return n }, scale > 0, scale}
	}
	if arithmetic && g.rng.IntN(2) == 0 {
		return operate(a, pick(g.rng, "+", "-", "*", "%"), b)
	}
	return g.choice(a, b)
}

// checked returns Overflow for a number outside the range in which e is computed.
func (e expression) checked(c Cell, onlyWide bool) Cell {
	n, isNumber := c.(*big.Rat)
	limit, _ := new(big.Rat).SetString(fmt.Sprint("1e", 38-e.scale))
	if isNumber && (e.wide && new(big.Rat).Abs(n).Cmp(limit) >= 0 || !e.wide && !onlyWide && !n.Num().IsInt64()) {
		return Overflow{}
	}
	return c
}

// strictly returns the function of a row that evaluates both a and b, and so fails if either does.
func strictly(a, b expression, f func(row int, x, y Cell) Cell) func(int) Cell {
	return func(row int) Cell {
		if x, y := a.at(row), b.at(row); x != (Overflow{}) && y != (Overflow{}) {
			return f(row, x, y)
		}
		return Overflow{}
	}
}

func operate(a expression, op string, b expression) expression {
	e := expression{text: fmt.Sprintf("(%s %s %s)", a.text, op, b.text), wide: a.wide || b.wide, scale: max(a.scale, b.scale)}
	if op == "*" {
		e.scale = a.scale + b.scale
	}
	e.at = strictly(a, b, func(_ int, left, right Cell) Cell {
		x, _ := left.(*big.Rat)
		y, _ := right.(*big.Rat)
		result := new(big.Rat)
		switch {
		case x == nil || y == nil || op == "%" && y.Sign() == 0:
			return nil
		case op == "+":
			result.Add(x, y)
		case op == "-":
			result.Sub(x, y)
		case op == "*":
			result.Mul(x, y)
		default:
			result.Quo(x, y)
			result.SetInt(new(big.Int).Quo(result.Num(), result.Denom()))
			result.Sub(x, result.Mul(result, y))
		}
		return e.checked(result, false)
	})
	return e
}

// choice returns an expression whose values are those of a or b.
func (g *generator) choice(a, b expression) expression {
	e := expression{wide: a.wide || b.wide, scale: max(a.scale, b.scale)}
	either := func(first bool, x, y Cell) Cell { return map[bool]Cell{true: x, false: y}[first] }
	switch form := g.rng.IntN(7); form {
	case 0, 1:
		p := g.condition()
		e.text = fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", p.text, a.text, b.text)
		e.at = func(row int) Cell { return either(p.at(row) == yes, a.at(row), b.at(row)) }
	case 2:
		e.text = fmt.Sprintf("coalesce(%s, %s)", a.text, b.text)
		e.at = func(row int) Cell { return either(a.at(row) != nil, a.at(row), b.at(row)) }
	case 3:
		e = expression{fmt.Sprintf("nullif(%s, %s)", a.text, b.text), nil, a.wide, a.scale}
		e.at = strictly(a, b, func(_ int, x, y Cell) Cell { return either(compare(x, "=", y) == yes, nil, x) })
	case 4:
		op := pick(g.rng, "<", ">")
		e.text = fmt.Sprintf("%s(%s, %s)", map[string]string{"<": "least", ">": "greatest"}[op], a.text, b.text)
		e.at = strictly(a, b, func(_ int, x, y Cell) Cell { return either(x == nil || compare(y, op, x) == yes, y, x) })
	default:
		// The items of a list are stored, so both must fit their common type.
		index := pick(g.rng, 1, 2, -1, -2, 0, 3)
		e.text = fmt.Sprintf("[{'x': %s}, {'x': %s}][%d].x", a.text, b.text, index)
		e.at = strictly(a, b, func(_ int, x, y Cell) Cell {
			if e.checked(x, true) == (Overflow{}) || e.checked(y, true) == (Overflow{}) {
				return Overflow{}
			}
			return map[int]Cell{1: x, 2: y, -1: y, -2: x}[index]
		})
	}
	return e
}

// condition returns a filter, or a comparison of rows, in which NULL equals itself and is above every value.
func (g *generator) condition() predicate {
	if g.rng.IntN(3) > 0 {
		return g.predicate(g.rng.IntN(2))
	}
	a, b, op := pick(g.rng, g.columns...), pick(g.rng, g.columns...), pick(g.rng, "=", "<>", "<", "<=", ">", ">=")
	first, x := g.literal(a)
	second, y := g.literal(b)
	order := func(a, b Cell) int {
		if a == nil || b == nil {
			return -Compare(a, b)
		}
		return Compare(a, b)
	}
	return predicate{fmt.Sprintf("(%s, %s) %s (%s, %s)", a.name, b.name, op, first, second), func(row int) truth {
		sign := 2*order(a.cells[row], x) + order(b.cells[row], y)
		return compare(big.NewRat(int64(sign), 1), op, new(big.Rat))
	}}
}
