package cast

import (
	"strings"

	"flightd/internal/fault"
)

// FoldName returns one spelling for all names that differ only in letter case.
func FoldName(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// MatchNames returns, for each name sent, its index among the known names or -1. Exact matches are
// made first. The names that are left match whatever their case, if that leaves no choice.
func MatchNames(sent, known []string) ([]int, error) {
	unmatched := make(map[string]int, len(known))
	for i, name := range known {
		unmatched[name] = i
	}
	targets := make([]int, len(sent))
	for i, name := range sent {
		target, ok := unmatched[name]
		if !ok {
			target = -1
		}
		targets[i] = target
		delete(unmatched, name)
	}
	folded := map[string][]int{}
	for i, name := range known {
		if _, ok := unmatched[name]; ok {
			folded[FoldName(name)] = append(folded[FoldName(name)], i)
		}
	}
	matchedBy := map[int]string{}
	for i, name := range sent {
		if targets[i] >= 0 {
			continue
		}
		switch choices := folded[FoldName(name)]; {
		case len(choices) > 1:
			return nil, fault.Invalid("%q could mean %q or %q; spell it as the table does", name, known[choices[0]], known[choices[1]])
		case len(choices) == 1:
			if other, taken := matchedBy[choices[0]]; taken {
				return nil, fault.Invalid("both %q and %q could mean %q; spell one as the table does", other, name, known[choices[0]])
			}
			targets[i], matchedBy[choices[0]] = choices[0], name
		}
	}
	return targets, nil
}
