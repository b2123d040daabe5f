package aggregate

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate/form"
	"flightd/internal/spill"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Among very many groups, each look-up misses the processor's caches, which costs several times as much as copying
// the row. So once a table shows that few rows share a group, the input is scattered to the partitions as it comes.
// Each of those has few enough groups for the cache, and only one table to merge.

const (
	// sampleGroups is the size at which a table is judged.
	sampleGroups = 100 << 10
	// leastScatterRows is the smallest batch that is worth dividing.
	leastScatterRows = 16 * partitions
)

// hasManyGroups holds for a table that has had random keys from over about 300,000, unless they lie close together.
func (t *table) hasManyGroups() bool {
	groups := t.groups.len()
	return groups >= sampleGroups && !t.groups.isDirect() && t.rows < groups+groups/5
}

// A shape says where an input's keys, arguments and filters are in a batch that has each distinct column once.
type shape struct {
	types []arrow.DataType
	// stored is types, with int64 for those that are kept narrow.
	stored []arrow.DataType
	keys   []int
	args   [][]int
	// filters has -1 for none.
	filters []int
}

// shapeOf leaves out the DISTINCT calls, which have groups of their own.
func (p *pass) shapeOf(in Input) (*shape, []vec.Column) {
	s := &shape{args: make([][]int, len(p.calls)), filters: slices.Repeat([]int{-1}, len(p.calls))}
	var columns []vec.Column
	place := func(c vec.Column) int {
		if at := slices.Index(columns, c); at >= 0 {
			return at
		}
		stored := c.Type
		if value.StoredAsInteger(stored) && vec.Width(stored) >= 8 {
			stored = int64Type
		}
		columns, s.types, s.stored = append(columns, c), append(s.types, c.Type), append(s.stored, stored)
		return len(columns) - 1
	}
	for _, key := range in.Keys {
		s.keys = append(s.keys, place(key))
	}
	for i, call := range p.calls {
		if call.distinct != nil {
			continue
		}
		for _, arg := range in.args(i) {
			s.args[i] = append(s.args[i], place(arg))
		}
		if filter := in.filter(i); filter.Values != nil {
			s.filters[i] = place(filter)
		}
	}
	return s, columns
}

func (s *shape) equal(other *shape) bool {
	return slices.Equal(s.keys, other.keys) && slices.Equal(s.filters, other.filters) && slices.EqualFunc(s.args, other.args, slices.Equal)
}

// input is the inverse of shapeOf.
func (s *shape) input(b vec.Batch) Input {
	pick := func(positions []int) []vec.Column {
		columns := make([]vec.Column, len(positions))
		for i, at := range positions {
			if at >= 0 {
				columns[i] = vec.Column{Type: s.types[at], Values: b.Columns[at]}
			}
		}
		return columns
	}
	in := Input{Rows: b.Rows, Keys: pick(s.keys), Filters: pick(s.filters)}
	for _, args := range s.args {
		in.Args = append(in.Args, pick(args))
	}
	return in
}

// scatter adds rows to the partitions. It returns false if a table should have them instead.
func (p *pass) scatter(in Input) (bool, error) {
	// A table looks up a dictionary's strings once, where the partitions would copy them for every row.
	if in.Rows < leastScatterRows || slices.ContainsFunc(in.Keys, func(c vec.Column) bool { return c.Entries != nil && !form.HasWords(c.Type) }) {
		return false, nil
	}
	d := p.partition()
	shape, columns := p.shapeOf(in)
	p.mu.Lock()
	d.shape = cmp.Or(d.shape, shape)
	fits := d.shape.equal(shape)
	p.mu.Unlock()
	// Without memory, it is better to write groups to disk than rows.
	if !fits || d.refused.Load() {
		return false, nil
	}
	return true, withArena(func(arena *vec.Arena) error {
		order, starts := sortByPartition(arena, partitionsOf(arena, in.Rows, in.Keys, p.depth))
		sorted := vec.Batch{Rows: in.Rows}
		for i, c := range columns {
			if c = c.Take(arena, order); shape.stored[i] == int64Type {
				sorted.Columns = append(sorted.Columns, vec.NewFixed(int64Type, vec.Validity(c.Values.Data()).Aligned(in.Rows), form.Integers(arena, c)))
			} else {
				sorted.Columns = append(sorted.Columns, c.Plain(arena))
			}
		}
		var encoder spill.Encoder
		for part := range partitions {
			if from, to := int(starts[part]), int(starts[part+1]); from < to {
				d.rows.Add(part, encoder.Piece(sorted, from, to, 0))
			}
		}
		d.room.Add(-partitions * int64(unsafe.Sizeof(spill.Piece{})))
		return cmp.Or(p.ctx.Err(), d.makeRoom(p.memory))
	})
}

// sortByPartition returns the rows in the order of their partitions, and where each partition starts.
func sortByPartition(arena *vec.Arena, parts []byte) (order []int32, starts [partitions + 1]int32) {
	var next [256]int32
	for _, part := range parts {
		next[part]++
	}
	for part := range partitions {
		next[part], starts[part+1] = starts[part], starts[part]+next[part]
	}
	order = vec.Alloc[int32](arena, len(parts))
	for row, part := range parts {
		order[next[part]] = int32(row)
		next[part]++
	}
	return order, starts
}
