package conform

import (
	"strings"

	"flightd/internal/fault"
)

func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// match returns, for each name sent, its index among the known names or -1. Exact matches are
// made first. The names that are left match whatever their case, if that leaves no choice.
func match(sent, known []string) ([]int, error) {
	unclaimed := make(map[string]int, len(known))
	for i, name := range known {
		unclaimed[name] = i
	}
	targets := make([]int, len(sent))
	for i, name := range sent {
		target, ok := unclaimed[name]
		if !ok {
			target = -1
		}
		targets[i] = target
		delete(unclaimed, name)
	}
	folded := map[string][]int{}
	for i, name := range known {
		if _, ok := unclaimed[name]; ok {
			folded[fold(name)] = append(folded[fold(name)], i)
		}
	}
	claimedBy := map[int]string{}
	for i, name := range sent {
		if targets[i] >= 0 {
			continue
		}
		switch choices := folded[fold(name)]; {
		case len(choices) > 1:
			return nil, fault.Invalid("%q could mean %q or %q; spell it as the table does", name, known[choices[0]], known[choices[1]])
		case len(choices) == 1:
			if other, taken := claimedBy[choices[0]]; taken {
				return nil, fault.Invalid("both %q and %q could mean %q; spell one as the table does", other, name, known[choices[0]])
			}
			targets[i], claimedBy[choices[0]] = choices[0], name
		}
	}
	return targets, nil
}
