package fault

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxComparedBytes keeps the quadratic edit distance cheap on absurd names.
const maxComparedBytes = 256

// Hint returns `; did you mean "x"?` for the known name nearest to name, or "" if none is near.
func Hint(name string, known []string) string {
	fold := func(s string) string { return strings.ToLower(s[:min(len(s), maxComparedBytes)]) }
	hint, least := "", maxComparedBytes
	for _, candidate := range known {
		a, b := fold(name), fold(candidate)
		if edits := levenshtein.ComputeDistance(a, b); edits < least && isNear([]rune(a), []rune(b), edits) {
			hint, least = fmt.Sprintf("; did you mean %q?", candidate), edits
		}
	}
	return hint
}

// isNear allows one edit in three letters, a swap of two letters, and a name that is most of the
// other, as "sales" is of "dbo.sales".
func isNear(a, b []rune, edits int) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	swapped := edits == 2 && slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	return 3*edits <= len(b) || swapped || 2*len(a) > len(b) && strings.Contains(string(b), string(a))
}

// Unknown returns the ErrInvalid for a name that is not among the known ones.
// What is the sort of thing named, such as "column".
func Unknown(what, name string, known []string) error {
	return Invalid("unknown %s %q%s", what, name, Hint(name, known))
}

// Lookup returns the index of name among known. An exact match wins; failing that, letter
// case is ignored, provided that only one name then matches.
func Lookup(what, name string, known []string) (int, error) {
	var folded []int
	for i, candidate := range known {
		if candidate == name {
			return i, nil
		}
		if strings.EqualFold(candidate, name) {
			folded = append(folded, i)
		}
	}
	switch len(folded) {
	case 0:
		return -1, Unknown(what, name, known)
	case 1:
		return folded[0], nil
	}
	return -1, Invalid("%s %q is ambiguous: it could be %q or %q", what, name, known[folded[0]], known[folded[1]])
}
