package workload

import (
	"cmp"
	"slices"
)

// Shape is the filters that test the same columns.
type Shape struct {
	// Terms are those of the first such filter, and Filters the positions of all.
	Terms   []Term
	Filters []int
	Weight  float64
}

// Shapes groups filters by their columns, with the heaviest first.
func Shapes(filters []Filter) (shapes []Shape) {
	for i, f := range filters {
		at := slices.IndexFunc(shapes, func(s Shape) bool { return CompareShapes(s.Terms, f.Terms) == 0 })
		if at < 0 {
			at, shapes = len(shapes), append(shapes, Shape{Terms: f.Terms})
		}
		shapes[at].Filters, shapes[at].Weight = append(shapes[at].Filters, i), shapes[at].Weight+f.Weight
	}
	slices.SortStableFunc(shapes, func(a, b Shape) int { return cmp.Compare(b.Weight, a.Weight) })
	return shapes
}
