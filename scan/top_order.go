package scan

import (
	"math"
	"slices"

	"flightd/internal/column"
	"flightd/internal/sorter"
	"flightd/internal/value"
	"flightd/skip"
)

func (p piece) stats() *skip.Stats { return p.reader.Groups()[p.group].Stats }

// compareBounds orders files or row groups by the best keys that their rows may have. It decides only what is read
// first, so a bound that is loose or missing costs time and never a row.
func (t *topSearch) compareBounds(a, b *skip.Stats) int {
	for i, key := range t.keys {
		leaf := t.keyInputs[i].Leaf
		if order := key.Compare(bestBound(a, leaf, key), bestBound(b, leaf, key)); order != 0 {
			return order
		}
	}
	return 0
}

func bestBound(stats *skip.Stats, leaf column.Leaf, key sorter.Key) value.Value {
	switch bounds := stats.Of(leaf); {
	case key.NullsFirst && bounds.Nulls > 0:
		return value.Value{}
	case !key.Descending:
		return bounds.Min
	case bounds.NaNs > 0:
		return value.Float(math.NaN())
	default:
		return bounds.Max
	}
}

// groupQueue holds the row groups that a search has yet to read.
type groupQueue struct {
	groups  []piece
	compare func(a, b *skip.Stats) int
}

// takeBest removes up to count row groups, and returns them with the best first.
func (q *groupQueue) takeBest(count int) []piece {
	slices.SortFunc(q.groups, func(a, b piece) int { return q.compare(a.stats(), b.stats()) })
	count = min(count, len(q.groups))
	best := q.groups[:count]
	q.groups = q.groups[count:]
	return best
}
