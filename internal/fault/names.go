package fault

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxComparedBytes keeps the quadratic edit distance cheap on absurd names.
const maxComparedBytes = 256

// Hint returns `; did you mean "x"?` for the known name nearest to name, or "" if none is known.
func Hint(name string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	fold := func(s string) string { return strings.ToLower(s[:min(len(s), maxComparedBytes)]) }
	nearest, least := "", -1
	for _, candidate := range known {
		if d := levenshtein.ComputeDistance(fold(name), fold(candidate)); least < 0 || d < least {
			nearest, least = candidate, d
		}
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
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
