package expr

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"flightd/internal/expr/function"
	"flightd/internal/value"
)

func (t term) asString(operator string) (term, error) {
	if t.kind() == value.KindOpaque {
		return t, t.position.invalid("%s does not take %s: %s", operator, t, opaqueHint)
	}
	return t.asArgument(operator, 's')
}

func changeCase(name string, t term, at position) (term, error) {
	change := strings.ToLower
	if name == "upper" {
		change = function.Upper
	}
	return t.apply(stringType, at, func(v value.Value) (value.Value, error) { return value.Text(change(v.Text())), nil })
}

func length(c call) (term, error) {
	return c.args[0].apply(integerType, c.at, func(s value.Value) (value.Value, error) {
		return value.Int(int64(utf8.RuneCountInString(s.Text()))), nil
	})
}

// text binds a function that returns a string, and cannot fail.
func (c call) text(f func(args []value.Value) string) (term, error) {
	return applyAll(c.args, stringType, c.at, func(args []value.Value) (value.Value, error) { return value.Text(f(args)), nil })
}

func substring(c call) (term, error) {
	return c.text(func(args []value.Value) string {
		length := int64(2 * function.MaxPosition)
		if len(args) > 2 {
			length = clamp(args[2], function.MaxPosition)
		}
		return function.Substring(args[0].Text(), clamp(args[1], function.MaxPosition), length)
	})
}

func leftOrRight(c call) (term, error) {
	cut := function.Left
	if c.name == "right" {
		cut = function.Right
	}
	return c.text(func(args []value.Value) string { return cut(args[0].Text(), clamp(args[1], function.MaxPosition)) })
}

func trim(c call) (term, error) {
	cut := function.Trims[c.name]
	return c.text(func(args []value.Value) string {
		if len(args) == 1 {
			return cut.Func(args[0].Text(), function.IsSpace)
		}
		return cut.Set(args[0].Text(), args[1].Text())
	})
}

func splitPart(c call) (term, error) {
	return c.text(func(args []value.Value) string {
		return function.SplitPart(args[0].Text(), args[1].Text(), clamp(args[2], function.MaxPosition))
	})
}

func replace(c call) (term, error) {
	return applyAll(c.args, stringType, c.at, func(args []value.Value) (value.Value, error) {
		s, err := function.Replace(args[0].Text(), args[1].Text(), args[2].Text())
		return value.Text(s), err
	})
}

func testText(holds func(s, part string) bool) func(call) (term, error) {
	return func(c call) (term, error) {
		return applyBinary(c.args[0], c.args[1], booleanType, c.at, func(s, part value.Value) (value.Value, error) {
			return value.Bool(holds(s.Text(), part.Text())), nil
		})
	}
}

// startsWith binds a constant prefix as LIKE does, so that it skips.
func startsWith(c call) (term, error) {
	if prefix, fixed := c.args[1].constant(); fixed && !prefix.IsNull() {
		return pattern{prefix.Text(), ""}.bind(c.args[0], c.at)
	}
	return testText(strings.HasPrefix)(c)
}

func regexpMatches(c call) (_ term, err error) {
	subject, source, options := c.args[0], c.args[1], ""
	if len(c.args) > 2 {
		if options, err = constantText(c.args[2], "the options of regexp_matches"); err != nil {
			return term{}, err
		}
	}
	compile := func(source value.Value) (*regexp.Regexp, error) { return function.Regexp(source.Text(), options) }
	if text, fixed := source.constant(); fixed {
		compiled, err := compile(text)
		if err != nil {
			return term{}, source.position.wrap(err)
		}
		compile = func(value.Value) (*regexp.Regexp, error) { return compiled, nil }
	}
	return applyBinary(subject, source, booleanType, c.at, func(s, source value.Value) (value.Value, error) {
		compiled, err := compile(source)
		return value.Bool(err == nil && compiled.MatchString(s.Text())), err
	})
}

// concatAll binds concat, which unlike || skips nulls. It joins halves, so that it is not deep however many they are.
func concatAll(c call) (term, error) {
	if len(c.args) == 1 {
		t, err := castTerm(c.args[0], stringType, c.args[0].position)
		if err != nil {
			return term{}, err
		}
		return coalesce([]term{t, constantTerm(value.Text(""), stringType, c.at)}, c.at)
	}
	left, right := c, c
	left.args, right.args = c.args[:len(c.args)/2], c.args[len(c.args)/2:]
	a, err := concatAll(left)
	if err != nil {
		return term{}, err
	}
	b, err := concatAll(right)
	if err != nil {
		return term{}, err
	}
	return concat(a, b, c.at)
}

// concat joins two binaries, or any two values as strings.
func concat(a, b term, at position) (_ term, err error) {
	typ := stringType
	if a.kind() == value.KindBinary || b.kind() == value.KindBinary {
		typ = binaryType
	}
	if a, err = castTerm(a, typ, a.position); err != nil {
		return term{}, err
	}
	if b, err = castTerm(b, typ, b.position); err != nil {
		return term{}, err
	}
	return applyBinary(a, b, typ, at, func(x, y value.Value) (value.Value, error) { return value.Text(x.Text() + y.Text()), nil })
}
