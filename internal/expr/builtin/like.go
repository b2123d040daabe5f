package builtin

import (
	"errors"
	"strings"
	"unicode/utf8"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/term"
	"flightd/internal/predicate"
	"flightd/internal/value"
)

// Like binds the subject, the pattern and any escape character of a LIKE or an ILIKE.
func Like(operator string, args []term.Term, at syntax.Position) (_ term.Term, err error) {
	for i := range args {
		if args[i], err = asString(args[i], operator); err == nil && operator == "ILIKE" {
			args[i], err = changeCase("lower", args[i], at)
		}
		if err != nil || args[i].IsNull() {
			return term.Null(term.BooleanType, at), err
		}
	}
	subject, source, escape := args[0], args[1], ""
	if len(args) == 3 {
		v, fixed := args[2].Constant()
		if escape = v.Text(); !fixed || utf8.RuneCountInString(escape) > 1 {
			return term.Term{}, args[2].Position.Invalid("ESCAPE takes one constant character")
		}
	}
	text, fixed := source.Constant()
	if !fixed {
		return term.ApplyBinary(subject, source, term.BooleanType, at, func(s, text value.Value) (value.Value, error) {
			p, err := compilePattern(text.Text(), escape)
			return value.Bool(err == nil && p.matches(s.Text())), err
		})
	}
	p, err := compilePattern(text.Text(), escape)
	if err != nil {
		return term.Term{}, source.Position.Wrap(err)
	}
	return p.bind(subject, at)
}

// anyChar stands for _ in a pattern. UTF-8 never has this byte.
const anyChar = "\xFF"

// pattern is a LIKE pattern, cut at each run of %.
type pattern []string

func compilePattern(text, escape string) (pattern, error) {
	var p pattern
	var part strings.Builder
	escaped := false
	for _, r := range text {
		switch {
		case escaped:
			part.WriteRune(r)
			escaped = false
		case string(r) == escape:
			escaped = true
		case r == '_':
			part.WriteString(anyChar)
		case r != '%':
			part.WriteRune(r)
		case part.Len() > 0 || len(p) == 0:
			p = append(p, part.String())
			part.Reset()
		}
	}
	if escaped {
		return nil, errors.New("a LIKE pattern must not end with its escape character")
	}
	return append(p, part.String()), nil
}

// bind tests the pattern's fixed prefix as a range of strings, so that it can skip files. It also
// matches the whole pattern, unless the range says everything, as for 'abc%'.
func (p pattern) bind(subject term.Term, at syntax.Position) (term.Term, error) {
	prefix, _, wild := strings.Cut(p[0], anyChar)
	if !wild && len(p) == 1 {
		return term.InSet(subject, predicate.Comparing(predicate.Equal, value.Text(prefix), 0), value.Value{}, at)
	}
	prefixed := predicate.Set{}.Complement()
	if prefix != "" {
		past := []byte(prefix)
		past[len(past)-1]++ // cannot wrap, in UTF-8
		prefixed = predicate.Range(value.Text(prefix), value.Text(string(past)))
	}
	starts, err := term.InSet(subject, prefixed, value.Value{}, at)
	if err != nil || !wild && len(p) == 2 && p[1] == "" {
		return starts, err
	}
	matches, err := subject.Apply(term.BooleanType, at, func(v value.Value) (value.Value, error) { return value.Bool(p.matches(v.Text())), nil })
	if _, isColumn := subject.Evaluator.(*eval.Input); err != nil || !isColumn {
		return matches, err
	}
	return term.Connect(predicate.And, at, starts, matches)
}

// matches never backtracks: the leftmost match of each part leaves most room for the rest.
func (p pattern) matches(s string) bool {
	s, ok := cutPart(s, p[0])
	if len(p) == 1 {
		return ok && s == ""
	}
	for i := 1; i < len(p)-1 && ok; i++ {
		s, ok = cutThroughPart(s, p[i])
	}
	last, start := p[len(p)-1], len(s)
	if strings.IndexByte(last, anyChar[0]) < 0 {
		return ok && strings.HasSuffix(s, last)
	}
	for range last {
		_, size := utf8.DecodeLastRuneInString(s[:start])
		start -= size
	}
	_, ends := cutPart(s[start:], last)
	return ok && ends
}

// cutPart returns what follows part at the start of s.
func cutPart(s, part string) (string, bool) {
	for i := range len(part) {
		switch {
		case s == "":
			return "", false
		case part[i] == anyChar[0]:
			_, size := utf8.DecodeRuneInString(s)
			s = s[size:]
		case part[i] == s[0]:
			s = s[1:]
		default:
			return "", false
		}
	}
	return s, true
}

// cutThroughPart returns what follows the first match of part in s.
func cutThroughPart(s, part string) (string, bool) {
	if !strings.Contains(part, anyChar) {
		_, rest, found := strings.Cut(s, part)
		return rest, found
	}
	for start := range s {
		if rest, found := cutPart(s[start:], part); found {
			return rest, true
		}
	}
	return "", false
}
