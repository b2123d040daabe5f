package function

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Upper gives ß its capital too, as DuckDB does. Unicode's simple mapping lacks it.
func Upper(s string) string { return strings.ReplaceAll(strings.ToUpper(s), "ß", "ẞ") }

// MaxPosition bounds the numbers that Substring takes. It is past the end of any string.
const MaxPosition = 1 << 32

// Substring returns length characters from start, or those before start if length is negative. The first
// character is at 1 and the last at -1. Positions outside the string count, but have no character.
func Substring(s string, start, length int64) string {
	from := start - 1
	if start < 0 {
		from = int64(utf8.RuneCountInString(s)) + start
	}
	from, to := max(0, min(from, from+length)), max(from, from+length)
	s = s[characters(s, from):]
	return s[:characters(s, to-from)]
}

// characters returns the size of the first n characters of s.
func characters(s string, n int64) int {
	for offset := range s {
		if n--; n < 0 {
			return offset
		}
	}
	return len(s)
}

// Left returns the first n characters, or all but the last -n.
func Left(s string, n int64) string {
	if n < 0 {
		n += int64(utf8.RuneCountInString(s))
	}
	return s[:characters(s, n)]
}

// Right returns the last n characters, or all but the first -n.
func Right(s string, n int64) string {
	if n >= 0 {
		n -= int64(utf8.RuneCountInString(s))
	}
	return s[characters(s, -n):]
}

// Trims has the functions that remove characters from the ends of a string: those of a set, or those that pass a test.
var Trims = map[string]struct {
	Set  func(s, characters string) string
	Func func(string, func(rune) bool) string
}{
	"trim":  {strings.Trim, strings.TrimFunc},
	"ltrim": {strings.TrimLeft, strings.TrimLeftFunc},
	"rtrim": {strings.TrimRight, strings.TrimRightFunc},
}

// IsSpace reports whether trim removes a character by default. Tabs and line breaks stay.
func IsSpace(r rune) bool { return r == ' ' || r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r) }

// MaxReplacedBytes bounds a string that Replace makes longer.
const MaxReplacedBytes = 16 << 20

// Replace replaces each old by replacement. It checks the size of the result before it allocates.
func Replace(s, old, replacement string) (string, error) {
	if old == "" {
		return s, nil
	}
	if each := len(replacement) - len(old); each > 0 && len(s)+each*len(s) > MaxReplacedBytes {
		if size := len(s) + each*strings.Count(s, old); size > max(len(s), MaxReplacedBytes) {
			return "", fmt.Errorf("replace would make a string of %d bytes, and the limit is 16 MiB", size)
		}
	}
	return strings.ReplaceAll(s, old, replacement), nil
}

// SplitPart returns the n-th part between separators, from 1, or from the end if n is negative.
// An empty separator splits into characters. A part that does not exist is empty.
func SplitPart(s, separator string, n int64) string {
	if n < 0 && separator == "" {
		n += int64(utf8.RuneCountInString(s)) + 1
	} else if n < 0 {
		n += int64(strings.Count(s, separator)) + 2
	}
	for part := range strings.SplitSeq(s, separator) {
		if n--; n == 0 {
			return part
		}
	}
	return ""
}

// Regexp compiles a pattern in RE2's syntax, with DuckDB's letters for options.
func Regexp(pattern, options string) (*regexp.Regexp, error) {
	flags := map[rune]string{'c': "(?-i)", 'i': "(?i)", 's': "(?s)", 'm': "(?-s)", 'n': "(?-s)", 'p': "(?-s)", 'l': ""}
	var prefix strings.Builder
	for _, option := range options {
		flag, known := flags[option]
		if !known {
			return nil, fmt.Errorf("%q is no option of a regular expression: the options are c, i, l, m, n, p and s", option)
		}
		prefix.WriteString(flag)
	}
	if strings.Contains(options, "l") {
		pattern = regexp.QuoteMeta(pattern)
	}
	return regexp.Compile(prefix.String() + pattern)
}
