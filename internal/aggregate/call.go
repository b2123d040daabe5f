package aggregate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate/form"
	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/skip"
)

// Call is one use of an aggregate function.
type Call struct {
	// Function is in lower case.
	Function string
	// Args holds plain types. count(*) has none.
	Args     []arrow.DataType
	Distinct bool
	// Fraction is the second argument of quantile_cont, which is not in Args.
	Fraction float64
}

var aliases = map[string]string{
	"count_star": "count", "mean": "avg", "stddev": "stddev_samp", "variance": "var_samp",
	"argmin": "arg_min", "min_by": "arg_min", "argmax": "arg_max", "max_by": "arg_max",
}

// functions holds what plans each function, once the number of its arguments is checked.
var functions = map[string]func(Call) (plan, error){
	"count": planCount, "count_if": planCountIf, "sum": planSum, "avg": planAverage,
	"min": planExtreme, "max": planExtreme, "any_value": planExtreme, "bool_and": planBoolean, "bool_or": planBoolean,
	"arg_min": planArgExtreme, "arg_max": planArgExtreme,
	"var_samp": planVariance, "var_pop": planVariance, "stddev_samp": planVariance, "stddev_pop": planVariance,
	"median": planQuantile, "quantile_cont": planQuantile,
}

// Known reports whether a name in lower case is that of an aggregate function.
func Known(function string) bool { return functions[cmp.Or(aliases[function], function)] != nil }

// ReturnsInput reports whether the call's result is always one of the values of its first argument.
func (c Call) ReturnsInput() bool {
	return slices.Contains([]string{"min", "max", "any_value", "arg_min", "arg_max"}, cmp.Or(aliases[c.Function], c.Function))
}

// A plan says how to compute a call. Every call counts the rows that it takes, and most keep another state too.
type plan struct {
	result arrow.DataType
	// state is the zero stateKind if the count is all that the call needs.
	state stateKind
	// finish makes the results of some groups from their counts and their saved state.
	finish func(counts []int64, state []arrow.Array) (arrow.Array, error)
	// keepsValues says that a group's state grows with its rows.
	keepsValues bool
	// ignoresRepeats says that DISTINCT makes no difference.
	ignoresRepeats bool
	// summarize returns one value that has the same effect on the state as all the values within some bounds,
	// of which there are count, and at least one. It is nil if statistics never tell.
	summarize func(b *skip.Bounds, count int64) (_ value.Value, ok bool)
	// summaryType holds what summarize returns.
	summaryType arrow.DataType
}

// Type returns the type of the call's result, or an error if the function does not take its arguments.
func (c Call) Type() (arrow.DataType, error) {
	p, err := c.plan()
	return p.result, err
}

func (c Call) plan() (plan, error) {
	c.Function = cmp.Or(aliases[c.Function], c.Function)
	planner := functions[c.Function]
	switch {
	case planner == nil:
		return plan{}, fault.Unknown("aggregate function", c.Function, slices.Sorted(maps.Keys(functions)))
	case strings.HasPrefix(c.Function, "arg_"):
		if len(c.Args) != 2 {
			return plan{}, fault.Invalid("%s takes two arguments: the value to return, and the value to order by", c.Function)
		}
	case len(c.Args) != 1 && (c.Function != "count" || len(c.Args) > 1 || c.Distinct):
		return plan{}, fault.Invalid("%s takes one value, and got %d", c.Function, len(c.Args))
	}
	return planner(c)
}

func (c Call) refuse(wanted string) (plan, error) {
	return plan{}, fault.Invalid("%s takes %s, and got %s", c.Function, wanted, c.Args[0])
}

// nonZero returns a bitmap of the groups that have a value.
func nonZero(counts []int64) []byte {
	if !slices.Contains(counts, 0) {
		return nil
	}
	return form.Bitmap(len(counts), func(i int) bool { return counts[i] != 0 })
}

func isTime(t arrow.DataType) bool {
	kind := value.KindOf(t)
	return kind.Family() == value.KindTimestamp || kind == value.KindTime || kind == value.KindDuration
}

// isNumber also holds for the type of a bare NULL.
func isNumber(t arrow.DataType) bool { return value.KindOf(t).IsNumber() || t.ID() == arrow.NULL }

// timeIn returns the type for a point between two times of type t. A date becomes a timestamp.
func timeIn(t arrow.DataType, unit arrow.TimeUnit) arrow.DataType {
	switch value.KindOf(t) {
	case value.KindTime:
		return &arrow.Time64Type{Unit: unit}
	case value.KindDuration:
		return &arrow.DurationType{Unit: unit}
	}
	return &arrow.TimestampType{Unit: unit, TimeZone: value.ZoneName(t)}
}

// fineUnit returns nanoseconds for a type of time that counts them, and otherwise microseconds.
func fineUnit(t arrow.DataType) arrow.TimeUnit {
	if timed, ok := t.(arrow.TemporalWithUnit); ok {
		return max(timed.TimeUnit(), arrow.Microsecond)
	}
	return arrow.Microsecond
}

// exactResults makes an array of an exact type, in which groups that have no count are null.
func (c Call) exactResults(t arrow.DataType, counts []int64, result func(i int) value.Value) (arrow.Array, error) {
	out, limits := value.NewBuilder(t, len(counts)), value.RangeOf(t)
	for i, count := range counts {
		if count == 0 {
			continue
		}
		v := result(i)
		if !limits.Contains(v) {
			return nil, c.overflow(t)
		}
		out.Set(i, v)
	}
	return out.Array(), nil
}

func (c Call) overflow(t arrow.DataType) error {
	return fault.Invalid("overflow: a result of %s does not fit %s", c.Function, t)
}
