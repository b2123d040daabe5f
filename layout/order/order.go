// Package order arranges rows by their clustering keys: it cuts them into cells, which become files
// and row groups, with a k-d tree, plain or learned from filters, or along a Hilbert or Z-order curve. It does no I/O.
package order

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/layout/cost"
)

// MinGroupRows is the smallest row group that is worth making for the sake of skipping.
const MinGroupRows = 256

// Order lays rows out in cells. It is immutable and safe for concurrent use.
//
// It works on points: batches whose columns are the keys, followed by a uint64 id that differs
// from row to row. Ids settle the order of rows that are equal on every key.
type Order struct {
	layout     snapshot.Layout
	rankTables []*rankTable
	// partial is set if the partition has other rows than those being laid out.
	partial bool
	// demand is set for the learned tree.
	demand *cost.Demand
}

// Learned returns the tree that cuts where the filters gain most. Its keys are the Demand's columns.
func Learned(demand *cost.Demand, sample vec.Batch) *Order {
	o := New(snapshot.Tree, sample, int64(sample.Rows), nil)
	o.demand = demand
	return o
}

// New learns the keys' ranks from a sample of one or more points, drawn from this many rows.
// otherRows, unless nil, has sorted values of each key that summarize the partition's other rows.
func New(layout snapshot.Layout, sample vec.Batch, rows int64, otherRows [][]WeightedValue) *Order {
	keys := sample.Columns[:len(sample.Columns)-1]
	o := &Order{layout: Effective(layout, len(keys)), partial: otherRows != nil}
	for k, key := range keys {
		var others []WeightedValue
		if otherRows != nil {
			others = otherRows[k]
		}
		o.rankTables = append(o.rankTables, newRankTable(key, float64(rows)/float64(sample.Rows), others))
	}
	return o
}

// Effective returns the layout that is really used: on one key, all of them are the same sort.
func Effective(layout snapshot.Layout, keys int) snapshot.Layout {
	if keys == 1 {
		return snapshot.Tree
	}
	return layout
}

// space turns the keys of points into integer codes. It numbers the rows consecutively across batches.
func (o *Order) space(arena *vec.Arena, points ...vec.Batch) *space {
	s := new(space)
	for k, table := range o.rankTables {
		chunks := []arrow.Array{table.values}
		for _, b := range points {
			chunks = append(chunks, b.Columns[k])
		}
		codes, n := encode(arena, chunks), table.values.Len()
		s.axes = append(s.axes, axis{codes[n:], codes[:n], table})
		s.total = append(s.total, codes[n:])
	}
	if o.demand != nil {
		s.ranker = &ranker{o.demand, points, slices.Clone(s.total)}
	}
	rows := len(s.total[0])
	s.scratch, s.values = vec.Alloc[int32](arena, rows), vec.Alloc[uint64](arena, rows)
	ids := vec.Alloc[uint64](arena, rows)[:0]
	for _, b := range points {
		ids = append(ids, vec.Values[uint64](b.Columns[len(o.rankTables)].Data())...)
	}
	s.total = append(s.total, ids)
	if o.layout != snapshot.Tree {
		s.total = slices.Insert(s.total, 0, curvePositions(o.layout, s.axes))
		s.axes = nil
	}
	return s
}

// Arrange lays points out in about this many files, each in row groups of about groupRows rows.
// It returns the rows of each group of each file, numbered consecutively across batches. They are
// allocated in the arena, which may be nil.
func (o *Order) Arrange(arena *vec.Arena, points []vec.Batch, files, groupRows int) [][][]int32 {
	s := o.space(arena, points...)
	var arranged [][][]int32
	all := sequenceIn(arena, 0, len(s.total[0]))
	for _, file := range s.grow(all, files, 1, len(all)/groupRows).leaves(nil) {
		rows, outliers := file.rows, [][]int32(nil)
		if o.partial { // Ranked only among themselves, rows are evenly spread and have no outliers.
			rows, outliers = s.splitOutliers(rows, len(rows)/groupRows+1)
		}
		groups := s.groups(nil, rows, groupRows)
		for _, rows := range outliers {
			groups = s.groups(groups, rows, min(groupRows, max(groupRows/4, MinGroupRows)))
		}
		arranged = append(arranged, groups)
	}
	return arranged
}

// groups appends the row groups that some rows make.
func (s *space) groups(groups [][]int32, rows []int32, groupRows int) [][]int32 {
	count := (len(rows) + groupRows - 1) / groupRows
	for _, group := range s.grow(rows, count, 1, count).leaves(nil) {
		s.sortGroup(group.rows, s.filtered(group.box))
		groups = append(groups, group.rows)
	}
	return groups
}

// filtered returns the keys that a row group is worth sorting by. Under the learned tree, those are the ones that the
// filters which read it test most.
func (s *space) filtered(box cost.Box) (axes []axis) {
	if s.ranker == nil {
		return s.axes
	}
	reach := make([]float64, len(box))
	for k, profile := range s.ranker.Profiles(box) {
		reach[k] = profile.Reach(box[k])
	}
	for k, a := range s.axes {
		if reach[k] >= slices.Max(reach)/2 {
			axes = append(axes, a)
		}
	}
	return axes
}

// sortGroup sorts a row group by the two keys that have the fewest values in it, the fewest
// first. A filter on either then matches runs of rows, which a scan copies whole or not at all.
func (s *space) sortGroup(rows []int32, axes []axis) {
	const probes = 64
	type key struct {
		codes  []uint64
		values int
	}
	var keys []key
	for _, a := range axes {
		probed := make([]uint64, 0, probes)
		for i := range min(probes, len(rows)) {
			probed = append(probed, a.codes[rows[i*len(rows)/min(probes, len(rows))]])
		}
		slices.Sort(probed)
		keys = append(keys, key{a.codes, len(slices.Compact(probed))})
	}
	slices.SortStableFunc(keys, func(a, b key) int { return a.values - b.values })
	for _, key := range slices.Backward(keys[:min(len(keys), 2)]) {
		s.sort(rows, key.codes)
	}
}

// Router divides rows into parts, each of some neighbouring cells, by the top levels of the tree of
// cuts. The parts can then be arranged one at a time. It is safe for concurrent use.
type Router struct {
	// Cells holds the number of cells that each part is to make.
	Cells []int

	order  *Order
	root   *node
	pivots vec.Batch
}

// Split lays a sample of points out in about this many cells, but stops cutting at parts that
// hold no more than partCells of them. Each part has some of the sample's rows. All the rows that the
// sample stands for are to make this many row groups.
func (o *Order) Split(sample vec.Batch, cells, partCells, groups int) *Router {
	r := &Router{order: o, root: o.space(nil, sample).grow(sequence(0, sample.Rows), cells, partCells, groups)}
	var pivots []int32
	var visit func(n *node)
	visit = func(n *node) {
		if n.left == nil {
			r.Cells, n.rows = append(r.Cells, n.cells), nil
			return
		}
		pivots = append(pivots, n.pivot)
		n.pivot = int32(len(pivots) - 1)
		visit(n.left)
		visit(n.right)
	}
	visit(r.root)
	r.pivots = sample.Take(pivots)
	return r
}

// Route returns the rows that go to each part, ascending and numbered consecutively across batches.
// They are allocated in the arena, which may be nil.
func (r *Router) Route(arena *vec.Arena, points []vec.Batch) [][]int32 {
	s := r.order.space(arena, slices.Concat([]vec.Batch{r.pivots}, points)...)
	parts := make([][]int32, 0, len(r.Cells))
	var visit func(n *node, rows []int32)
	visit = func(n *node, rows []int32) {
		if n.left == nil {
			parts = append(parts, rows)
			return
		}
		left := s.divide(rows, n.cut)
		visit(n.left, rows[:left])
		visit(n.right, rows[left:])
	}
	rows := sequenceIn(arena, r.pivots.Rows, len(s.total[0]))
	visit(r.root, rows)
	for i := range rows {
		rows[i] -= int32(r.pivots.Rows)
	}
	return parts
}
