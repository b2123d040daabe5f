package exprtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Filter returns a random filter on a table that has rows, and the rows for which it is TRUE.
// The names of fields and of struct fields must need no quotes.
func Filter(rng *rand.Rand, t Table) (text string, rows []int32) {
	return generate(rng, t, func(g *generator) predicate { return g.predicate(rng.IntN(4)) })
}

// KeyFilter is Filter for a list of keys, as in (a = 1 AND b = 2) OR (a = 3 AND b = 4).
func KeyFilter(rng *rand.Rand, t Table) (text string, rows []int32) {
	return generate(rng, t, (*generator).keys)
}

// LookupFilter is Filter for tests of equality, on one orderable column or struct field or on two. The table must have one.
func LookupFilter(rng *rand.Rand, t Table) (text string, rows []int32) {
	return generate(rng, t, func(g *generator) predicate {
		g.columns = slices.DeleteFunc(g.columns, func(c operand) bool { return !value.Orderable(c.typ) })
		a, b := g.in(pick(rng, g.columns...)), pick(rng, g.in, g.test)(pick(rng, g.columns...))
		return pick(rng, a,
			predicate{a.text + " AND " + b.text, func(row int) truth { return min(a.at(row), b.at(row)) }},
			predicate{a.text + " OR " + b.text, func(row int) truth { return max(a.at(row), b.at(row)) }})
	})
}

func generate(rng *rand.Rand, t Table, draw func(*generator) predicate) (text string, rows []int32) {
	g := &generator{rng: rng}
	for i, field := range t.Fields {
		for _, node := range field.Nodes() {
			named, _ := column.Of(t.Fields, node.Leaf)
			g.columns = append(g.columns, operand{named.Name, node.Type, Cells(vec.Child(t.Columns[i], node.Path))})
		}
	}
	p := draw(g)
	rows = []int32{}
	for row := range t.Rows {
		if p.at(row) == yes {
			rows = append(rows, int32(row))
		}
	}
	return p.text, rows
}

type generator struct {
	rng     *rand.Rand
	columns []operand
}

type operand struct {
	name  string
	typ   arrow.DataType
	cells []Cell
}

type predicate struct {
	text string
	at   func(row int) truth
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (g *generator) predicate(depth int) predicate {
	if depth == 0 {
		return g.test(g.operand())
	}
	a, b := g.predicate(depth-1), g.predicate(g.rng.IntN(depth))
	both := func(format string, join func(x, y truth) truth) predicate {
		return predicate{fmt.Sprintf(format, a.text, b.text), func(row int) truth { return join(a.at(row), b.at(row)) }}
	}
	switch g.rng.IntN(10) {
	case 0, 1, 2:
		return both("(%s) AND (%s)", func(x, y truth) truth { return min(x, y) })
	case 3, 4, 5:
		return both("(%s) OR (%s)", func(x, y truth) truth { return max(x, y) })
	case 6:
		return both("(%s) = (%s)", func(x, y truth) truth { return x * y })
	case 7:
		want := pick(g.rng, no, unknown, yes)
		text := fmt.Sprintf("(%s) IS NOT %s", a.text, [...]string{"FALSE", "NULL", "TRUE"}[want+1])
		return predicate{text, func(row int) truth { return truthOf(a.at(row) != want) }}
	}
	return predicate{"NOT (" + a.text + ")", func(row int) truth { return -a.at(row) }}
}

// keys takes most of its keys from rows, and asks for any of the three results of the list.
func (g *generator) keys() predicate {
	var terms [][]predicate
	var texts []string
	for range 30 {
		row, tests, parts := g.rng.IntN(len(g.columns[0].cells)), []predicate{}, []string{}
		for _, c := range g.columns {
			text, v := g.literal(operand{c.name, c.typ, c.cells[row : row+1]})
			test := predicate{c.name + " = " + text, func(row int) truth { return compare(c.cells[row], "=", v) }}
			if !value.Orderable(c.typ) || g.rng.IntN(10) == 0 {
				test = g.test(c)
			}
			tests, parts = append(tests, test), append(parts, test.text)
		}
		terms, texts = append(terms, tests), append(texts, strings.Join(parts, " AND "))
	}
	want, negated := pick(g.rng, no, unknown, yes), g.rng.IntN(2)
	text := fmt.Sprintf("(%s) IS %s %s", strings.Join(texts, " OR "), [...]string{"", "NOT"}[negated], [...]string{"FALSE", "NULL", "TRUE"}[want+1])
	return predicate{text, func(row int) truth {
		some := no
		for _, tests := range terms {
			all := yes
			for _, test := range tests {
				all = min(all, test.at(row))
			}
			some = max(some, all)
		}
		return truthOf((some == want) == (negated == 0))
	}}
}

// operand returns a column, or at times a function of one.
func (g *generator) operand() operand {
	c := pick(g.rng, g.columns...)
	mapped := func(name string, typ arrow.DataType, f func(Cell) Cell) operand {
		cells := make([]Cell, len(c.cells))
		for row, cell := range c.cells {
			cells[row] = f(cell)
		}
		return operand{name, typ, cells}
	}
	switch id := c.typ.ID(); {
	case g.rng.IntN(4) > 0:
	case id == arrow.TIMESTAMP:
		return mapped("CAST("+c.name+" AS DATE)", arrow.FixedWidthTypes.Date32, func(cell Cell) Cell { return localDay(cell, c.typ) })
	case value.Orderable(c.typ) && !vec.IsFloat(c.typ):
		text, fallback := g.literal(c)
		return mapped(fmt.Sprintf("coalesce(%s, %s)", c.name, text), c.typ, func(cell Cell) Cell {
			if cell == nil {
				return fallback
			}
			return cell
		})
	}
	return c
}

func (g *generator) test(c operand) predicate {
	kind := g.rng.IntN(12)
	if kind == 0 || !value.Orderable(c.typ) {
		return predicate{c.name + " IS NULL", func(row int) truth { return truthOf(c.cells[row] == nil) }}
	}
	op := pick(g.rng, "=", "<>", "<", "<=", ">", ">=")
	text, v := g.literal(c)
	switch other := pick(g.rng, g.columns...); {
	case kind == 1:
		highText, high := g.literal(c)
		return predicate{fmt.Sprintf("%s BETWEEN %s AND %s", c.name, text, highText), func(row int) truth {
			return min(compare(c.cells[row], ">=", v), compare(c.cells[row], "<=", high))
		}}
	case kind == 2:
		return predicate{c.name + " IS DISTINCT FROM " + text, func(row int) truth { return truthOf(Compare(c.cells[row], v) != 0) }}
	case kind <= 4:
		return g.in(c)
	case kind <= 7 && c.typ.ID() == arrow.STRING && v != nil:
		return g.like(c, []rune(v.(string)))
	case kind <= 7 && family(c.typ) == family(other.typ) && value.Orderable(other.typ):
		return predicate{c.name + op + other.name, func(row int) truth { return compare(c.cells[row], op, other.cells[row]) }}
	case kind == 8:
		return predicate{text + op + c.name, func(row int) truth { return compare(v, op, c.cells[row]) }}
	}
	return predicate{c.name + op + " " + text, func(row int) truth { return compare(c.cells[row], op, v) }}
}

// family is equal for types that compare with no rounding.
func family(t arrow.DataType) arrow.Type {
	switch id := t.ID(); {
	case arrow.IsInteger(id) || arrow.IsDecimal(id):
		return arrow.INT64
	case vec.IsFloat(t):
		return arrow.FLOAT64
	case id == arrow.TIMESTAMP && !slices.Contains([]string{"", "UTC"}, t.(*arrow.TimestampType).TimeZone):
		return arrow.NULL // Others would be read in its zone.
	case id == arrow.DATE32 || id == arrow.DATE64:
		return arrow.TIMESTAMP
	}
	return t.ID()
}

func (g *generator) in(c operand) predicate {
	texts := make([]string, 1+g.rng.IntN(8))
	values := make([]Cell, len(texts))
	for i := range texts {
		texts[i], values[i] = g.literal(c)
	}
	return predicate{c.name + " IN (" + strings.Join(texts, ", ") + ")", func(row int) truth {
		result := no
		for _, value := range values {
			result = max(result, compare(c.cells[row], "=", value))
		}
		return result
	}}
}

func (g *generator) like(c operand, pattern []rune) predicate {
	for range g.rng.IntN(3) {
		from := g.rng.IntN(len(pattern) + 1)
		to := min(from+pick(g.rng, 0, 1, 1000), len(pattern))
		pattern = []rune(string(pattern[:from]) + pick(g.rng, "%", "%", "_") + string(pattern[to:]))
	}
	return predicate{c.name + " LIKE " + quote(string(pattern)), func(row int) truth {
		if c.cells[row] == nil {
			return unknown
		}
		return truthOf(like([]rune(c.cells[row].(string)), pattern))
	}}
}
