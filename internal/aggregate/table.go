package aggregate

import (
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

// source identifies what a slot is given from one batch.
type source struct {
	skipped bool
	// selectors decide which rows are taken: the filter, and the arguments that have nulls.
	selectors [4]arrow.Array
	values    [4]arrow.Array
}

// separate gives a copy of their accumulator to the slots whose source is not their leader's.
func (t *table) separate(sources []source) {
	var before []int
	for i, leader := range t.leaders {
		if sources[i] == sources[leader] {
			continue
		}
		if before == nil {
			before = slices.Clone(t.leaders)
		}
		first := leader + 1
		for before[first] != leader || sources[first] != sources[i] {
			first++
		}
		if t.leaders[i] = first; first == i {
			t.accumulators[i] = t.slots[i].kind.make()
			t.accumulators[i].grow(t.groups.len())
			for groups := range t.chunks() {
				t.accumulators[i].merge(&assignment{rows: len(groups), groups: groups}, t.accumulators[leader].save(groups))
			}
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
			args = takeAll(arena, args, selected)
		}
		t.accumulators[i].update(rows, args)
	}
}

func (s slot) takesInput() bool { return !s.distinct }
func (s slot) counts() bool     { return s.kind.name == countState.name }

func (in Input) source(s slot) (src source) {
	if in.counts != nil && s.counts() {
		src.values[0] = in.counts[s.call]
		return src
	}
	filter := in.filter(s.call)
	src.selectors[0], src.selectors[1] = filter.Values, filter.Entries
	for i, arg := range in.args(s.call) {
		if arg.Values.NullN() != 0 {
			src.selectors[2+i] = arg.Values
		}
		if !s.counts() {
			src.values[2*i], src.values[2*i+1] = arg.Values, arg.Entries
		}
	}
	return src
}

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
	}
	t.separate(sources)
	rows := t.assign(arena, saved.Rows, columnsOf(saved.Columns[:len(t.groups.columns)]))
	for i, s := range t.slots {
		if t.leaders[i] == i {
			t.accumulators[i].merge(rows, s.state(saved.Columns))
		}
	}
}

func columnsOf(arrays []arrow.Array) []vec.Column {
	return vec.ColumnsOf(vec.Batch{Columns: arrays}).Columns
}

// size returns the bytes in use.
func (t *table) size() int {
	bytes := t.groups.size()
	for _, acc := range t.accumulators {
		if acc != nil {
			bytes += acc.size()
		}
	}
	return bytes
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
