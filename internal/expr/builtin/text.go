package builtin

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/term"
	"flightd/internal/expr/vector"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func asString(t term.Term, operator string) (term.Term, error) {
	if t.Kind() == value.KindOpaque {
		return t, t.Position.Invalid("%s does not take %s: %s", operator, t, term.OpaqueHint)
	}
	return asArgument(t, operator, 's')
}

func changeCase(name string, t term.Term, at syntax.Position) (term.Term, error) {
	change := strings.ToLower
	if name == "upper" {
		change = function.Upper
	}
	return t.Apply(term.StringType, at, func(v value.Value) (value.Value, error) { return value.Text(change(v.Text())), nil })
}

func length(c call) (term.Term, error) {
	return c.args[0].Apply(term.IntegerType, c.at, func(s value.Value) (value.Value, error) {
		return value.Int(int64(utf8.RuneCountInString(s.Text()))), nil
	})
}

// text binds a function that returns a string, and cannot fail.
func (c call) text(f func(args []value.Value) string) (term.Term, error) {
	return term.ApplyAll(c.args, term.StringType, c.at, func(args []value.Value) (value.Value, error) { return value.Text(f(args)), nil })
}

func substring(c call) (term.Term, error) {
	return c.text(func(args []value.Value) string {
		length := int64(2 * function.MaxPosition)
		if len(args) > 2 {
			length = clamp(args[2], function.MaxPosition)
		}
		return function.Substring(args[0].Text(), clamp(args[1], function.MaxPosition), length)
	})
}

func leftOrRight(c call) (term.Term, error) {
	cut := function.Left
	if c.name == "right" {
		cut = function.Right
	}
	return c.text(func(args []value.Value) string { return cut(args[0].Text(), clamp(args[1], function.MaxPosition)) })
}

func trim(c call) (term.Term, error) {
	cut := function.Trims[c.name]
	return c.text(func(args []value.Value) string {
		if len(args) == 1 {
			return cut.Func(args[0].Text(), function.IsSpace)
		}
		return cut.Set(args[0].Text(), args[1].Text())
	})
}

func splitPart(c call) (term.Term, error) {
	return c.text(func(args []value.Value) string {
		return function.SplitPart(args[0].Text(), args[1].Text(), clamp(args[2], function.MaxPosition))
	})
}

// findText binds strpos, which counts characters from 1, and gives 0 if the part is not there.
func findText(c call) (term.Term, error) {
	return term.ApplyBinary(c.args[0], c.args[1], term.IntegerType, c.at, func(s, part value.Value) (value.Value, error) {
		before, _, found := strings.Cut(s.Text(), part.Text())
		if !found {
			return value.Int(0), nil
		}
		return value.Int(int64(utf8.RuneCountInString(before) + 1)), nil
	})
}

func replace(c call) (term.Term, error) {
	return term.ApplyAll(c.args, term.StringType, c.at, func(args []value.Value) (value.Value, error) {
		s, err := function.Replace(args[0].Text(), args[1].Text(), args[2].Text())
		return value.Text(s), err
	})
}

func testText(holds func(s, part string) bool) func(call) (term.Term, error) {
	return func(c call) (term.Term, error) {
		return term.ApplyBinary(c.args[0], c.args[1], term.BooleanType, c.at, func(s, part value.Value) (value.Value, error) {
			return value.Bool(holds(s.Text(), part.Text())), nil
		})
	}
}

// startsWith binds a constant prefix as LIKE does, so that it skips.
func startsWith(c call) (term.Term, error) {
	if prefix, fixed := c.args[1].Constant(); fixed && !prefix.IsNull() {
		return pattern{prefix.Text(), ""}.bind(c.args[0], c.at)
	}
	return testText(strings.HasPrefix)(c)
}

func regexpMatches(c call) (_ term.Term, err error) {
	subject, source, options := c.args[0], c.args[1], ""
	if len(c.args) > 2 {
		if options, err = constantText(c.args[2], "the options of regexp_matches"); err != nil {
			return term.Term{}, err
		}
	}
	compile := func(source value.Value) (*regexp.Regexp, error) { return function.Regexp(source.Text(), options) }
	if text, fixed := source.Constant(); fixed {
		compiled, err := compile(text)
		if err != nil {
			return term.Term{}, source.Position.Wrap(err)
		}
		compile = func(value.Value) (*regexp.Regexp, error) { return compiled, nil }
	}
	return term.ApplyBinary(subject, source, term.BooleanType, c.at, func(s, source value.Value) (value.Value, error) {
		compiled, err := compile(source)
		return value.Bool(err == nil && compiled.MatchString(s.Text())), err
	})
}

// concatAll binds concat, which unlike || skips nulls. It joins halves, so that it is not deep however many they are.
func concatAll(c call) (term.Term, error) {
	if len(c.args) == 1 {
		t, err := term.Cast(c.args[0], term.StringType, c.args[0].Position)
		if err != nil {
			return term.Term{}, err
		}
		return term.Coalesce([]term.Term{t, term.Constant(value.Text(""), term.StringType, c.at)}, c.at)
	}
	left, right := c, c
	left.args, right.args = c.args[:len(c.args)/2], c.args[len(c.args)/2:]
	a, err := concatAll(left)
	if err != nil {
		return term.Term{}, err
	}
	b, err := concatAll(right)
	if err != nil {
		return term.Term{}, err
	}
	return Concat(a, b, c.at)
}

// Concat joins two binaries, or any two values as strings.
func Concat(a, b term.Term, at syntax.Position) (_ term.Term, err error) {
	typ := term.StringType
	if a.Kind() == value.KindBinary && a.Type != vec.UUID || b.Kind() == value.KindBinary && b.Type != vec.UUID {
		typ = term.BinaryType
	}
	if a, err = term.Cast(a, typ, a.Position); err != nil {
		return term.Term{}, err
	}
	if b, err = term.Cast(b, typ, b.Position); err != nil {
		return term.Term{}, err
	}
	return term.ApplyBinary(a, b, typ, at, func(x, y value.Value) (value.Value, error) { return value.Text(x.Text() + y.Text()), nil })
}

// lengthOfAny counts the items of a list or a map, or the characters of a string.
func lengthOfAny(c call) (_ term.Term, err error) {
	if vec.IsList(c.args[0].Type) {
		return c.args[0].ApplyLoop(term.IntegerType, c.at, nil, vector.Length)
	} else if c.args[0], err = asArgument(c.args[0], c.name, 's'); err != nil {
		return term.Term{}, err
	}
	return length(c)
}
