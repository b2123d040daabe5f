package predicate

import (
	"fmt"
	"slices"

	"flightd/internal/value"
	"flightd/internal/vec"
)

const (
	// minGroupTerms is the number of terms from which a group is faster than testing each term.
	minGroupTerms = 8
	// maxTermKeys bounds the keys that one term may expand to, as a IN (1, 2) AND b = 3 does to two.
	maxTermKeys = 16
)

// groupTerms speeds up a long list of keys, as in (a = 1 AND b = 2) OR (a = 3 AND b = 4) OR …
// It takes the prepared terms of an Or, or those of an And for the negation of such a list.
//
// Terms that test the same columns become a group. The group first tests each column alone, as in
// a IN (1, 3) AND b IN (2, 4). If its terms test single values, it then looks each remaining row up
// in a hash table of their keys.
func groupTerms(op Op, terms []*Condition) []*Condition {
	if len(terms) < minGroupTerms {
		return terms
	}
	shapes, groups := make([]string, len(terms)), map[string]*group{}
	for i, t := range terms {
		if len(t.Terms) == 0 || slices.ContainsFunc(t.Terms, func(test *Condition) bool { return test.Op != Within }) {
			continue
		}
		tests := slices.SortedFunc(slices.Values(t.Terms), func(a, b *Condition) int { return a.input.Slot - b.input.Slot })
		slots, keys := make([]int, len(tests)), keysOf(tests, op == And)
		for j, test := range tests {
			slots[j] = test.input.Slot
		}
		if shapes[i] = fmt.Sprint(slots, keys == nil); groups[shapes[i]] == nil {
			groups[shapes[i]] = &group{slots: slots, keys: map[value.Key]int{}}
		}
		g := groups[shapes[i]]
		g.terms, g.tests = append(g.terms, t), append(g.tests, tests...)
		for _, key := range keys {
			g.keys[key] = i
		}
	}
	var grouped []*Condition
	for i, t := range terms {
		if g := groups[shapes[i]]; g == nil || len(g.terms) < minGroupTerms {
			grouped = append(grouped, t)
		} else if t == g.terms[0] {
			grouped = append(grouped, g.condition(op))
		}
	}
	return grouped
}

// group holds terms that test the same columns.
type group struct {
	slots        []int
	terms, tests []*Condition // tests holds the Withins of all the terms
	keys         map[value.Key]int
}

// condition keeps the terms even where a look-up of keys replaces their evaluation, because they
// skip more than the tests of single columns do.
func (g *group) condition(op Op) *Condition {
	whole := &Condition{Op: op, Terms: g.terms}
	if len(g.keys) > 0 {
		whole.keep = keySelector(g.slots, g.keys, op == Or)
	}
	columns := mergeByColumn(op, g.tests)
	for _, test := range columns {
		test.prepare()
	}
	return &Condition{Op: op.Dual(), Terms: append(columns, whole)}
}

// keysOf returns the keys of the rows that pass all of some Withins, or that fail all if negated.
// It returns nil if they are too many. A null is a value like any other here, since each Within
// says whether it passes.
func keysOf(tests []*Condition, negated bool) []value.Key {
	keys := []value.Key{""}
	for _, test := range tests {
		set := test.Set
		if negated {
			set = set.Complement()
		}
		values, ok := set.Members(test.input.Type, maxTermKeys)
		if test.Null != negated {
			values = append(values, value.Value{})
		}
		if !ok || len(keys)*len(values) > maxTermKeys {
			return nil
		}
		var longer []value.Key
		for _, key := range keys {
			for _, v := range values {
				longer = append(longer, value.Key(v.AppendKey([]byte(key))))
			}
		}
		keys = longer
	}
	return keys
}

// keySelector selects the rows whose key over these slots is in keys, or is not if among is false.
func keySelector(slots []int, keys map[value.Key]int, among bool) Selector {
	return func(columns []vec.Column, rows []int32) ([]int32, error) {
		var key []byte
		return slices.DeleteFunc(rows, func(row int32) bool {
			key = key[:0]
			for _, slot := range slots {
				key = valueAt(columns[slot], int(row)).AppendKey(key)
			}
			_, found := keys[value.Key(key)]
			return found != among
		}), nil
	}
}
