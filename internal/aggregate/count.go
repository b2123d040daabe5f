package aggregate

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate/form"
	"flightd/internal/vec"
)

func planCount(Call) (plan, error) {
	return plan{result: int64Type, finish: func(counts []int64, _ []arrow.Array) (arrow.Array, error) {
		return vec.NewFixed(int64Type, nil, counts), nil
	}}, nil
}

var countState = stateKind{"count", []arrow.DataType{int64Type}, func() accumulator { return new(counter) }}

// counter counts each group's rows.
type counter struct{ counts []int64 }

func (c *counter) grow(groups int) { c.counts = extend(c.counts, groups) }
func (c *counter) free()           { free(c.counts) }
func (c *counter) size() int       { return sizeOf(c.counts) }

func (c *counter) update(rows *assignment, _ []vec.Column) {
	counts := c.counts
	if rows.runs != nil {
		for _, r := range rows.runs {
			counts[r.group] += int64(r.to - r.from)
		}
		return
	}
	if rows.hasFewGroups(len(counts)) {
		var totals [fewGroups]int64
		countFew(&totals, rows.groups)
		for g := range counts {
			counts[g] += totals[g]
		}
		return
	}
	for _, g := range rows.groups {
		counts[g]++
	}
}

func (c *counter) save(groups []int32) []arrow.Array {
	return []arrow.Array{vec.NewFixed(int64Type, nil, form.Gather(nil, c.counts, groups))}
}

func (c *counter) merge(rows *assignment, state []arrow.Array) {
	counts := vec.Values[int64](state[0].Data())
	for i, g := range rows.byRow() {
		c.counts[g] += counts[i]
	}
}
