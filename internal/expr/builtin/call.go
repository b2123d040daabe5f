package builtin

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/term"
	"flightd/internal/fault"
	"flightd/internal/value"
)

// call is a use of a function, with its arguments bound.
type call struct {
	name string // in lower case
	args []term.Term
	at   syntax.Position
	now  time.Time
}

// signature says how to bind a function.
type signature struct {
	// params has a letter for each parameter, which is a key of parameterKinds. Those after | are optional, and
	// a last * repeats the one before it.
	params string
	bind   func(call) (term.Term, error)
}

// functions has every scalar function under each of its names.
var functions = func() map[string]signature {
	table := map[string]signature{
		"coalesce":                              {"x*", func(c call) (term.Term, error) { return term.Coalesce(c.args, c.at) }},
		"ifnull":                                {"xx", func(c call) (term.Term, error) { return term.Coalesce(c.args, c.at) }},
		"nullif":                                {"xx", func(c call) (term.Term, error) { return term.NullIf(c.args[0], c.args[1], c.at) }},
		"greatest least":                        {"x*", func(c call) (term.Term, error) { return term.Extreme(c.name, c.args, c.at) }},
		"list_contains list_has array_contains": {"xx", func(c call) (term.Term, error) { return term.ListContains(c.args[0], c.args[1], c.at) }},

		"abs":                  {"n", abs},
		"round":                {"n|i", round},
		"floor ceil ceiling":   {"n", roundToWhole},
		"sign":                 {"n", sign},
		"isnan isinf isfinite": {"n", classifyFloat},
		"power pow":            {"nn", power},

		"lower upper":                         {"s", func(c call) (term.Term, error) { return changeCase(c.name, c.args[0], c.at) }},
		"length len array_length cardinality": {"x", lengthOfAny},
		"char_length character_length":        {"s", length},
		"substr substring":                    {"si|i", substring},
		"left right":                          {"si", leftOrRight},
		"trim ltrim rtrim":                    {"s|s", trim},
		"replace":                             {"sss", replace},
		"split_part":                          {"ssi", splitPart},
		"strpos instr":                        {"ss", findText},
		"starts_with prefix":                  {"ss", startsWith},
		"ends_with suffix":                    {"ss", testText(strings.HasSuffix)},
		"contains":                            {"ss", testText(strings.Contains)},
		"regexp_matches":                      {"ss|s", regexpMatches},
		"concat":                              {"x*", concatAll},

		"now current_timestamp":      {"", now},
		"current_date today":         {"", today},
		"date_part datepart":         {"st", datePart},
		"date_trunc datetrunc":       {"sd", dateTrunc},
		"date_diff datediff":         {"sdd", dateDiff},
		"time_bucket":                {"xd|x", timeBucket},
		"date_bin":                   {"xd|d", timeBucket},
		"last_day":                   {"d", lastDay},
		"epoch":                      {"t", func(c call) (term.Term, error) { return epoch(c.args[0], c.at) }},
		"epoch_ms epoch_us epoch_ns": {"x", epochTicks},
		"to_timestamp":               {"n", toTimestamp},
		"strftime":                   {"ds", strftime},
		"dayname monthname":          {"d", dayOrMonthName},
		"timezone":                   {"sd", func(c call) (term.Term, error) { return atTimeZone(c.args[1], c.args[0], c.at) }},

		// SQL tools ask for these as they connect. A name with no dot is in the schema "", and there are no catalogs.
		"version":                         {"", fixedText("flightd " + function.ServerVersion())},
		"current_schema current_database": {"", fixedText("")},

		strings.Join(function.PartFunctions, " "): {"t", func(c call) (term.Term, error) { return partOf(c.args[0], c.name, c.at) }},
	}
	for name := range function.Floats {
		table[name] = signature{"n", floatFunction}
	}
	for _, unit := range syntax.IntervalUnits {
		table["to_"+unit+"s"] = signature{"n", toInterval}
	}
	table = function.ByName(table)
	table[strings.ToLower(syntax.AtTimeZone)] = signature{"ds", func(c call) (term.Term, error) { return atTimeZone(c.args[0], c.args[1], c.at) }}
	return table
}()

// parameterKind says which values a parameter takes.
type parameterKind struct {
	name  string
	kinds []value.Kind
	// literal is the type of a NULL, and the type as which a string literal is read.
	literal arrow.DataType
}

// parameterKinds lacks x, which stands for any value.
var parameterKinds = map[byte]parameterKind{
	's': {"a string", []value.Kind{value.KindString}, term.StringType},
	'i': {"an integer", []value.Kind{value.KindInteger}, term.IntegerType},
	'n': {"a number", []value.Kind{value.KindInteger, value.KindDecimal, value.KindFloat}, term.IntegerType},
	'd': {"a date or a timestamp", []value.Kind{value.KindDate, value.KindTimestamp}, term.TimestampType},
	't': {"a date, a time, a timestamp or a duration", []value.Kind{value.KindDate, value.KindTimestamp, value.KindTime, value.KindDuration}, term.TimestampType},
}

// Bind checks the arguments of the function of a name, and binds it. now is when the statement began.
func Bind(name string, args []term.Term, at syntax.Position, now time.Time) (_ term.Term, err error) {
	c := call{strings.ToLower(name), args, at, now}
	f, known := functions[c.name]
	if !known {
		return term.Term{}, at.Wrap(fault.Unknown("function", c.name, append(slices.Sorted(maps.Keys(functions)), "cast")))
	}
	letters, repeats := strings.CutSuffix(f.params, "*")
	required, optional, _ := strings.Cut(letters, "|")
	letters = required + optional
	least, most := len(required), len(letters)
	if repeats {
		most = math.MaxInt
	}
	if len(args) < least || len(args) > most {
		return term.Term{}, at.Invalid("%s takes %s, not %d", c.name, countArguments(least, most), len(args))
	}
	for i := range args {
		if args[i], err = asArgument(args[i], c.name, letters[min(i, len(letters)-1)]); err != nil {
			return term.Term{}, err
		}
	}
	return f.bind(c)
}

func countArguments(least, most int) string {
	count := []string{"no arguments", "one argument", "two arguments", "three arguments"}
	switch most {
	case least:
		return count[least]
	case math.MaxInt:
		return "at least " + count[least]
	}
	return fmt.Sprintf("%s or %s", strings.Fields(count[least])[0], count[most])
}

// asArgument checks t against the kind of parameter that a letter stands for, and gives a literal that type.
func asArgument(t term.Term, function string, letter byte) (term.Term, error) {
	param, checked := parameterKinds[letter]
	if !checked {
		return t, nil
	} else if t.Kind() == value.KindNull {
		return term.Null(param.literal, t.Position), nil
	}
	t, err := t.CoerceTo(param.literal)
	if err != nil || slices.Contains(param.kinds, t.Kind()) {
		return t, err
	}
	hint := ""
	if letter == 's' && t.Kind() != value.KindOpaque {
		hint = ": use CAST(… AS VARCHAR)"
	}
	return t, t.Position.Invalid("%s takes %s, not %s%s", function, param.name, t, hint)
}

// fixedText binds a function that always gives one string.
func fixedText(text string) func(call) (term.Term, error) {
	return func(c call) (term.Term, error) { return term.Constant(value.Text(text), term.StringType, c.at), nil }
}

// constantText returns an argument that must be the same string in every row.
func constantText(t term.Term, what string) (string, error) {
	v, fixed := t.Constant()
	if !fixed || v.IsNull() {
		return "", t.Position.Invalid("%s must be a constant string", what)
	}
	return v.Text(), nil
}

// clamp returns an integer, or the nearest one whose magnitude is at most limit.
func clamp(v value.Value, limit int64) int64 {
	return int64(max(-float64(limit), min(v.Float(), float64(limit))))
}
