package aggregate

import (
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate/form"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func planBoolean(c Call) (plan, error) {
	if id := c.Args[0].ID(); id != arrow.BOOL && id != arrow.NULL {
		return c.refuse("a boolean")
	}
	c.Args = []arrow.DataType{arrow.FixedWidthTypes.Boolean}
	return planExtreme(c)
}

// planExtreme also serves any_value, as min, so that its result does not depend on the order of rows.
func planExtreme(c Call) (plan, error) {
	t, greatest := c.Args[0], c.Function == "max" || c.Function == "bool_or"
	p := planWinner(c, greatest, func() accumulator {
		if form.HasWords(t) {
			return &extreme[int64]{best: winners[int64]{t: t}, greatest: greatest}
		}
		return &extreme[string]{best: winners[string]{t: t}, greatest: greatest}
	})
	if value.Orderable(t) {
		p.summaryType, p.summarize = t, leastOf
		if greatest {
			p.summarize = greatestOf
		}
	}
	return p, nil
}

func planArgExtreme(c Call) (plan, error) {
	greatest, newState := c.Function == "arg_max", newArgExtreme[string, string]
	switch arg, by := form.HasWords(c.Args[0]), form.HasWords(c.Args[1]); {
	case arg && by:
		newState = newArgExtreme[int64, int64]
	case arg:
		newState = newArgExtreme[int64, string]
	case by:
		newState = newArgExtreme[string, int64]
	}
	return planWinner(c, greatest, func() accumulator { return newState(c.Args, greatest) }), nil
}

// planWinner plans a call whose state is the arguments of one row, and whose result is the first of them.
func planWinner(c Call, greatest bool, newState func() accumulator) plan {
	name := "least"
	if greatest {
		name = "greatest"
	}
	for _, t := range c.Args {
		name += " " + t.String()
	}
	return plan{
		result: c.Args[0], state: stateKind{name, c.Args, newState}, ignoresRepeats: true,
		finish: func(_ []int64, state []arrow.Array) (arrow.Array, error) { return state[0], nil },
	}
}

// winners holds at most one value for each group.
type winners[T form.Value] struct {
	t         arrow.DataType
	values    []T
	has       []bool
	textBytes int
}

func (w *winners[T]) grow(groups int) {
	w.values, w.has = extend(w.values, groups), extend(w.has, groups)
}

func (w *winners[T]) free() {
	free(w.values)
	free(w.has)
}

func (w *winners[T]) size() int { return sizeOf(w.values) + sizeOf(w.has) + w.textBytes }

func (w *winners[T]) set(group int32, v T) {
	w.textBytes += own(&v) - textLength(w.values[group])
	w.values[group], w.has[group] = v, true
}

func (w *winners[T]) save(groups []int32) arrow.Array {
	return form.Build(w.t, form.Bitmap(len(groups), func(i int) bool { return w.has[groups[i]] }), form.Gather(nil, w.values, groups))
}

// own replaces a text by a copy, and returns its length.
func own[T form.Value](v *T) int {
	if text, ok := any(v).(*string); ok {
		*text = strings.Clone(*text)
	}
	return textLength(*v)
}

func textLength[T form.Value](v T) int {
	text, _ := any(v).(string)
	return len(text)
}

// mergeWinners takes in saved states as rows. That of an empty group is null.
func mergeWinners(a accumulator, rows *assignment, state []arrow.Array) {
	args := columnsOf(state)
	if selected, some := selectRows(rows.arena, rows.rows, vec.Column{}, args); some {
		rows, args = rows.take(selected), takeAll(rows.arena, args, selected)
	}
	a.update(rows, args)
}

// extreme keeps each group's least or greatest value.
type extreme[T form.Value] struct {
	best     winners[T]
	greatest bool
}

func (e *extreme[T]) grow(groups int)                             { e.best.grow(groups) }
func (e *extreme[T]) free()                                       { e.best.free() }
func (e *extreme[T]) size() int                                   { return e.best.size() }
func (e *extreme[T]) save(groups []int32) []arrow.Array           { return []arrow.Array{e.best.save(groups)} }
func (e *extreme[T]) merge(rows *assignment, state []arrow.Array) { mergeWinners(e, rows, state) }

func (e *extreme[T]) update(rows *assignment, args []vec.Column) {
	c, groups := shortenRuns(rows, args[0], e.greatest)
	values := form.Read[T](rows.arena, c)
	best, has, greatest := e.best.values, e.best.has, e.greatest
	for i, g := range groups {
		if v := values[i]; beats(v, best[g], greatest) || !has[g] {
			e.best.set(g, v)
		}
	}
}

// shortenRuns keeps only the extreme of each run, if it has a loop for the column. It also returns each row's group.
func shortenRuns(rows *assignment, c vec.Column, greatest bool) (vec.Column, []int32) {
	var extremes func(arrow.Array, []run, bool) arrow.Array
	switch c.Values.DataType().ID() {
	case arrow.INT8:
		extremes = extremesOfRuns[int8]
	case arrow.INT16:
		extremes = extremesOfRuns[int16]
	case arrow.INT32, arrow.DATE32:
		extremes = extremesOfRuns[int32]
	case arrow.INT64, arrow.TIMESTAMP:
		extremes = extremesOfRuns[int64]
	case arrow.FLOAT32:
		extremes = extremesOfRuns[float32]
	case arrow.FLOAT64:
		extremes = extremesOfRuns[float64]
	}
	if extremes == nil || rows.runs == nil {
		return c, rows.byRow()
	}
	groups := vec.Alloc[int32](rows.arena, len(rows.runs))
	for i, r := range rows.runs {
		groups[i] = r.group
	}
	c.Values = extremes(c.Values, rows.runs, greatest)
	return c, groups
}

func extremesOfRuns[T vec.Number](a arrow.Array, runs []run, greatest bool) arrow.Array {
	values, out, pick := vec.Values[T](a.Data()), make([]T, len(runs)), leastNumber[T]
	if greatest {
		pick = greatestNumber
	}
	for i, r := range runs {
		out[i] = pick(values[r.from:r.to])
	}
	return vec.NewFixed(a.DataType(), nil, out)
}

// leastNumber and greatestNumber put NaN above all. They rely on every comparison with it being false.
func leastNumber[T vec.Number](values []T) T {
	least := values[0]
	for _, v := range values {
		if v >= least || math.IsNaN(float64(v)) {
			continue
		}
		least = v
	}
	return least
}

func greatestNumber[T vec.Number](values []T) T {
	greatest := values[0]
	for _, v := range values {
		if v <= greatest || math.IsNaN(float64(greatest)) {
			continue
		}
		greatest = v
	}
	return greatest
}

func beats[T form.Value](a, b T, greatest bool) bool {
	if greatest {
		return a > b
	}
	return a < b
}

// argExtreme keeps the argument of the row with the least or greatest key. Of rows that tie, it keeps the least argument.
type argExtreme[A, K form.Value] struct {
	args     winners[A]
	keys     winners[K]
	greatest bool
}

func newArgExtreme[A, K form.Value](types []arrow.DataType, greatest bool) accumulator {
	return &argExtreme[A, K]{winners[A]{t: types[0]}, winners[K]{t: types[1]}, greatest}
}

func (e *argExtreme[A, K]) grow(groups int) {
	e.args.grow(groups)
	e.keys.grow(groups)
}

func (e *argExtreme[A, K]) free() {
	e.args.free()
	e.keys.free()
}

func (e *argExtreme[A, K]) size() int { return e.args.size() + e.keys.size() }

func (e *argExtreme[A, K]) update(rows *assignment, columns []vec.Column) {
	args, keys := form.Read[A](rows.arena, columns[0]), form.Read[K](rows.arena, columns[1])
	for i, g := range rows.byRow() {
		best := e.keys.values[g]
		if beats(keys[i], best, e.greatest) || !e.keys.has[g] || keys[i] == best && args[i] < e.args.values[g] {
			e.args.set(g, args[i])
			e.keys.set(g, keys[i])
		}
	}
}

func (e *argExtreme[A, K]) save(groups []int32) []arrow.Array {
	return []arrow.Array{e.args.save(groups), e.keys.save(groups)}
}

func (e *argExtreme[A, K]) merge(rows *assignment, state []arrow.Array) { mergeWinners(e, rows, state) }
