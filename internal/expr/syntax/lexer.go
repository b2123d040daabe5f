package syntax

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// TokenKind sorts tokens.
type TokenKind uint8

// The kinds of token.
const (
	TokenEnd    TokenKind = iota
	TokenWord             // a keyword or an unquoted name
	TokenQuoted           // a name in double quotes or backticks
	TokenNumber
	TokenString
	TokenSymbol
	TokenBad // Text says what is wrong
)

// Token is a piece of the source. The Text of a quoted one has no quotes or escapes.
type Token struct {
	Kind        TokenKind
	Text        string
	Offset, End int
}

// Is reports whether t is this symbol or, in any letter case, this keyword.
func (t Token) Is(text string) bool {
	return (t.Kind == TokenWord || t.Kind == TokenSymbol) && len(t.Text) == len(text) && strings.EqualFold(t.Text, text)
}

const parameterHint = "write each parameter as ?, with no name or number, and give the values in order"

// scan returns the first token at or after offset.
func scan(source string, offset int) Token {
	rest := skipBlanks(source[offset:])
	offset = len(source) - len(rest)
	kind, text, size := classify(rest)
	if kind != TokenBad && !utf8.ValidString(text) {
		kind, text = TokenBad, "the text is not valid UTF-8"
	}
	return Token{kind, text, offset, offset + size}
}

// skipBlanks passes over white space and comments, but stops at a comment that never ends.
func skipBlanks(s string) string {
	for {
		s = strings.TrimLeftFunc(s, isBlank)
		if strings.HasPrefix(s, "--") {
			s = strings.TrimLeftFunc(s, func(r rune) bool { return r != '\n' && r != '\r' })
		} else if size := blockCommentSize(s); size > 0 {
			s = s[size:]
		} else {
			return s
		}
	}
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

// blockCommentSize measures the whole comment that starts s, if one does. Comments nest.
func blockCommentSize(s string) int {
	for i, depth := 0, 0; i < len(s); i++ {
		switch {
		case strings.HasPrefix(s[i:], "/*"):
			depth++
			i++
		case depth == 0:
			return 0
		case strings.HasPrefix(s[i:], "*/"):
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

func classify(s string) (kind TokenKind, text string, size int) {
	r, _ := utf8.DecodeRuneInString(s)
	switch {
	case s == "":
		return TokenEnd, "", 0
	case r == '\'':
		return quoted(TokenString, s)
	case r == '"' || r == '`':
		return quoted(TokenQuoted, s)
	case isDigit(r) || r == '.' && len(s) > 1 && isDigit(rune(s[1])):
		return number(s)
	case r == '_' || unicode.IsLetter(r):
		size = len(s) - len(strings.TrimLeftFunc(s, continuesWord))
		return TokenWord, s[:size], size
	case strings.HasPrefix(s, "/*"):
		return TokenBad, "this comment has no closing */", 0
	case strings.HasPrefix(s, "<=>"):
		return TokenSymbol, s[:3], 3
	case r == '$' || r == '@':
		return TokenBad, fmt.Sprintf("unexpected character %q: %s", r, parameterHint), 0
	case strings.ContainsRune("‘’“”", r):
		return TokenBad, `this is a typographic quote: write ' around strings and " around names`, 0
	}
	switch pair := s[:min(2, len(s))]; pair {
	case "<=", ">=", "<>", "!=", "==", "||", "::":
		return TokenSymbol, pair, 2
	}
	if strings.ContainsRune("()[]{},.?=<>+-*/%;:", r) {
		return TokenSymbol, s[:1], 1
	}
	return TokenBad, fmt.Sprintf("unexpected character %q", r), 0
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func continuesWord(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || r == '$' || unicode.IsMark(r)
}

// quoted reads up to the quote that closes the one at s[0]. A doubled quote stands for itself.
func quoted(kind TokenKind, s string) (TokenKind, string, int) {
	quote := s[:1]
	for end := 1; ; end++ {
		next := strings.Index(s[end:], quote)
		if next < 0 {
			return TokenBad, "this quote is never closed", 0
		}
		if end += next + 1; !strings.HasPrefix(s[end:], quote) {
			return kind, strings.ReplaceAll(s[1:end-1], quote+quote, quote), end
		}
	}
}

func number(s string) (TokenKind, string, int) {
	rest := strings.TrimLeftFunc(s, isDigit)
	rest = strings.TrimLeftFunc(strings.TrimPrefix(rest, "."), isDigit)
	if len(rest) > 1 && (rest[0] == 'e' || rest[0] == 'E') {
		digits := rest[1:]
		if digits[0] == '+' || digits[0] == '-' {
			digits = digits[1:]
		}
		if after := strings.TrimLeftFunc(digits, isDigit); len(after) < len(digits) {
			rest = after
		}
	}
	if r, _ := utf8.DecodeRuneInString(rest); continuesWord(r) {
		return TokenBad, "this is not a number; a name that starts with a digit needs double quotes", 0
	}
	size := len(s) - len(rest)
	return TokenNumber, s[:size], size
}
