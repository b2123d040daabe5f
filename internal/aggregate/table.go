package aggregate

import (
	"bytes"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// A slot is the place of one accumulator in every table of an aggregation.
type slot struct {
	kind stateKind
	// call is the position of the call that it serves.
	call int
	// distinct says that it takes in its call's distinct arguments at the end, and not the input.
	distinct bool
	// column is the position of its first array in a batch of saved states.
	column int
}

// A table holds the groups that one worker has met, and their states.
//
// Slots of one kind share an accumulator for as long as they are given the very same arrays. So sum(x) and avg(x) add
// each value once, and all calls share one counter until a null or a filter makes their counts differ.
type table struct {
	slots  []slot
	groups grouper
	// leaders holds, for each slot, the first that shares its accumulator. Only those have one.
	leaders      []int
	accumulators []accumulator
	// rows is how many rows it has been updated with.
	rows int
	// reserved is the table's part of the query's reservation.
	reserved int
}

func newTable(keys []arrow.DataType, slots []slot) *table {
	t := &table{slots: slots, groups: newGrouper(keys), leaders: make([]int, len(slots)), accumulators: make([]accumulator, len(slots))}
	for i, s := range slots {
		t.leaders[i] = slices.IndexFunc(slots, func(first slot) bool { return first.kind.name == s.kind.name })
		if t.leaders[i] == i {
			t.accumulators[i] = s.kind.make()
			t.accumulators[i].grow(t.groups.len())
		}
	}
	return t
}

// expect makes room for some groups in an empty table, which saves growing it step by step.
func (t *table) expect(groups int) {
	t.groups.expect(groups)
	for _, acc := range t.accumulators {
		if acc != nil {
			acc.grow(groups)
			acc.grow(t.groups.len())
		}
	}
}

func (t *table) assign(arena *vec.Arena, rows int, keys []vec.Column) *assignment {
	a := t.groups.assign(arena, rows, keys)
	for _, acc := range t.accumulators {
		if acc != nil {
			acc.grow(t.groups.len())
		}
	}
	return a
}

// update takes in rows for the slots that are wanted.
func (t *table) update(arena *vec.Arena, in Input, wanted func(slot) bool) {
	sources := make([]source, len(t.slots))
	for i, s := range t.slots {
		if sources[i].skipped = !wanted(s); !sources[i].skipped {
			sources[i] = in.source(s)
		}
	}
	t.separate(sources)
	t.rows += in.Rows
	all := t.assign(arena, in.Rows, in.Keys)
	// A call's slots are neighbours, so they can share a selection.
	var selectors [4]arrow.Array
	rows, selected := all, []int32(nil)
	for i, s := range t.slots {
		if t.leaders[i] != i || sources[i].skipped {
			continue
		}
		if in.counts != nil && s.counts() {
			t.accumulators[i].merge(all, in.counts[s.call:][:1])
			continue
		}
		args := in.args(s.call)
		if selectors != sources[i].selectors {
			var some bool
			selectors, rows = sources[i].selectors, all
			if selected, some = selectRows(arena, in.Rows, in.filter(s.call), args); some {
				rows = all.take(selected)
			}
		}
		if rows.rows == 0 {
			continue
		}
		if rows != all && !s.counts() {
			args = takeValid(arena, args, selected)
		}
		t.accumulators[i].update(rows, args)
	}
}

func (s slot) takesInput() bool { return !s.distinct }
func (s slot) counts() bool     { return s.kind.name == countState.name }

// save returns the keys of some groups, and then the state of each slot.
func (t *table) save(groups []int32) vec.Batch {
	columns := t.groups.keys(groups)
	for i, leader := range t.leaders {
		if leader == i {
			columns = append(columns, t.accumulators[i].save(groups)...)
		} else {
			columns = append(columns, t.slots[leader].state(columns)...)
		}
	}
	return vec.Batch{Rows: len(groups), Columns: columns}
}

// state returns the slot's own among saved columns.
func (s slot) state(saved []arrow.Array) []arrow.Array { return saved[s.column:][:len(s.kind.types)] }

// merge takes in what another table saved.
func (t *table) merge(arena *vec.Arena, saved vec.Batch) {
	sources := make([]source, len(t.slots))
	for i, s := range t.slots {
		sources[i].values[0] = saved.Columns[s.column]
		if leader := t.leaders[i]; leader != i && slices.EqualFunc(s.state(saved.Columns), t.slots[leader].state(saved.Columns), sameIntegers) {
			sources[i] = sources[leader] // Arrays that were shared are copies once they are spilled.
		}
	}
	t.separate(sources)
	rows := t.assign(arena, saved.Rows, columnsOf(saved.Columns[:len(t.groups.columns)]))
	for i, s := range t.slots {
		if t.leaders[i] == i {
			t.accumulators[i].merge(rows, s.state(saved.Columns))
		}
	}
}

func sameIntegers(a, b arrow.Array) bool {
	return a.DataType() == int64Type && a.NullN()+b.NullN() == 0 && bytes.Equal(vec.FixedBytes(a.Data()), vec.FixedBytes(b.Data()))
}

func columnsOf(arrays []arrow.Array) []vec.Column {
	return vec.ColumnsOf(vec.Batch{Columns: arrays}).Columns
}

// size returns the bytes in use.
func (t *table) size() int {
	total := t.groups.size()
	for _, acc := range t.accumulators {
		if acc != nil {
			total += acc.size()
		}
	}
	return total
}

// free ends the use of a table.
func (t *table) free() {
	t.groups.free()
	for _, acc := range t.accumulators {
		if acc != nil {
			acc.free()
		}
	}
	*t = table{}
}

// sizeAfter estimates the bytes in use after this many more rows.
func (t *table) sizeAfter(rows int) int {
	if groups := t.groups.len(); groups > rows && groups+rows > capacityFor(groups) {
		return 2 * t.size()
	}
	return t.size()
}

// chunkRows returns how many groups make a batch.
func (t *table) chunkRows() int {
	return min(maxBatchRows, 1+t.groups.len()*maxBatchBytes/(1+t.size()))
}

// chunks yields the numbers of all groups, as many at a time as make a batch. It reuses the slice.
func (t *table) chunks() iter.Seq[[]int32] {
	return func(yield func([]int32) bool) {
		n, step := t.groups.len(), t.chunkRows()
		groups := make([]int32, 0, min(step, n))
		for from := 0; from < n; from += step {
			if !yield(vec.AppendRange(groups, int32(from), int32(min(n, from+step)))) {
				return
			}
		}
	}
}
