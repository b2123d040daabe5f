package aggregate

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate/form"
	"flightd/internal/vec"
)

// collector keeps all the values of each group.
type collector[T form.Value] struct {
	list   *arrow.ListType
	groups [][]T
	bytes  int
}

func (c *collector[T]) grow(groups int) { c.groups = extend(c.groups, groups) }
func (c *collector[T]) size() int       { return sizeOf(c.groups) + c.bytes }

func (c *collector[T]) free() {
	for _, list := range c.groups {
		free(list)
	}
	free(c.groups)
}

func (c *collector[T]) update(rows *assignment, args []vec.Column) {
	values := c.own(form.Read[T](rows.arena, args[0]))
	if rows.runs != nil {
		for _, r := range rows.runs {
			c.append(r.group, values[r.from:r.to])
		}
		return
	}
	for i, g := range rows.groups {
		if list := &c.groups[g]; len(*list) < cap(*list) {
			*list = append(*list, values[i])
		} else {
			c.append(g, values[i:i+1])
		}
	}
}

func (c *collector[T]) append(group int32, values []T) {
	list := c.groups[group]
	longer := extend(list, len(list)+len(values))
	copy(longer[len(list):], values)
	c.groups[group], c.bytes = longer, c.bytes+sizeOf(longer)-sizeOf(list)
}

// own replaces texts by copies. It also counts the copy that save will make, as a group cannot be saved in parts.
func (c *collector[T]) own(values []T) []T {
	c.bytes += sizeOf(slices.Clip(values))
	texts, _ := any(values).([]string)
	for i := range texts {
		c.bytes += 2 * own(&texts[i])
	}
	return values
}

func (c *collector[T]) save(groups []int32) []arrow.Array {
	lists, offsets := form.Gather(nil, c.groups, groups), make([]int32, len(groups)+1)
	for i, values := range lists {
		offsets[i+1] = offsets[i] + int32(len(values))
	}
	items := form.Build(c.list.Elem(), nil, slices.Concat(lists...)).Data()
	return []arrow.Array{vec.NewArray(vec.Lists{Offsets: offsets, Items: items}.Build(c.list))}
}

func (c *collector[T]) merge(rows *assignment, state []arrow.Array) {
	groups := rows.byRow()
	for i, values := range savedLists[T](state[0]) {
		c.append(groups[i], c.own(values))
	}
}

func savedLists[T form.Value](saved arrow.Array) [][]T {
	lists := vec.ListsOf(saved.Data())
	items, out := form.Read[T](nil, vec.ColumnOf(vec.NewArray(lists.Items))), make([][]T, lists.Len())
	for i := range out {
		out[i] = items[lists.Offsets[i]:lists.Offsets[i+1]]
	}
	return out
}
