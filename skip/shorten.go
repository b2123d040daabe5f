package skip

import (
	"strings"
	"unicode/utf8"

	"flightd/internal/value"
)

const (
	// distinctBytes is how much of a string bound is kept past the prefix that both bounds
	// share. So keys with a long common prefix are told apart, and prose stays cheap.
	distinctBytes = 64
	// maxBoundBytes caps a bound, whatever the prefix.
	maxBoundBytes = 1024
)

// shorten returns bounds that are no tighter than those given, are of limited size, and own
// their memory. Bounds that were UTF-8 stay so.
func shorten(least, greatest value.Value) (value.Value, value.Value) {
	if !least.IsText() {
		return least, greatest
	}
	low, high := least.Text(), greatest.Text()
	shared := 0
	for shared < min(len(low), len(high), maxBoundBytes-distinctBytes) && low[shared] == high[shared] {
		shared++
	}
	size := shared + distinctBytes
	// A prefix of a string never orders after it.
	least = value.Text(strings.Clone(prefix(low, size)))
	if len(high) <= size {
		return least, value.Text(strings.Clone(high))
	}
	return least, above(prefix(high, size))
}

// prefix cuts s to at most size bytes, and not inside a character.
func prefix(s string, size int) string {
	if len(s) <= size {
		return s
	}
	end := size
	for end > size-utf8.UTFMax && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end]
}

// above returns a string that orders after all that start with s, or NULL if it finds none.
// It increments the last character that can be incremented, as UTF-8 orders like its code points.
func above(s string) value.Value {
	for s != "" {
		r, size := utf8.DecodeLastRuneInString(s)
		last := s[len(s)-1]
		s = s[:len(s)-size]
		if invalid := r == utf8.RuneError && size == 1; invalid {
			if last < 0xFF {
				return value.Text(s + string([]byte{last + 1}))
			}
		} else if utf8.ValidRune(r + 1) {
			return value.Text(s + string(r+1))
		}
	}
	return value.Value{}
}
