package scan

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/parallel"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/sorter"
	"flightd/internal/store"
	"flightd/internal/vec"
	"flightd/skip"
)

// MaxTopRows is the greatest limit that Top takes. It holds the position of every row of its result in memory.
const MaxTopRows = 100_000

const (
	// roundGrowth is how many times more each round of a search reads than the one before.
	roundGrowth = 4
	// maxQueuedGroups is the length of a search's queue at which it opens no more files.
	maxQueuedGroups = 4096
)

// Order is a key of Top: a column, or a field of a struct. Its values order as value.Compare says, so ordered
// categories do not count.
type Order struct {
	Column                 column.Column
	Descending, NullsFirst bool
}

// Top emits the first *q.Limit matching rows in order, on the caller's goroutine. Rows with equal keys come in any
// order. The limit is at most MaxTopRows, and the query's Parts are ignored.
//
// It searches for the rows by the filter's and the keys' columns alone, and then reads the query's fields for them.
func (s *Scanner) Top(ctx context.Context, table *snapshot.Snapshot, q Query, order []Order, emit func(vec.Batch) error) error {
	positions, err := s.search(ctx, table, q, order)
	if err != nil || len(positions) == 0 {
		return err
	}
	return s.fetch(ctx, table, q, positions, emit)
}

// topSearch finds the positions of the first rows in an order.
//
// It works in rounds. Each opens the files with the best bounds, and reads the row groups with the best bounds among
// those of the open files. Once enough rows are found, the last is a threshold, and statistics rule out whatever
// cannot beat it. Rounds grow, so a key that is not clustered is soon scanned on every core, and a remote store is
// waited for only a few times.
type topSearch struct {
	*Scanner
	// plan reads the keys' top-level columns. Its files are those that are not open yet, the best first.
	plan   *plan
	inputs column.Inputs
	// keys and keyInputs have an element for each Order.
	keys      []sorter.Key
	keyInputs []column.Input
	// best sorts rows that have the keys, and then the file's id and the row in the file.
	best  *sorter.Sorter
	queue groupQueue
	// cutoff is made again whenever the threshold changes.
	cutoff atomic.Pointer[cutoff]
	// filesRead holds the ids of the files that are counted as read.
	filesRead sync.Map
}

// cutoff is a threshold as a filter on the table. Its filter is nil while there is no threshold.
type cutoff struct {
	threshold *sorter.Threshold
	filter    *predicate.Filter
	judge     *skip.Judge
}

func (s *Scanner) search(ctx context.Context, table *snapshot.Snapshot, q Query, order []Order) (positions []position, err error) {
	t := &topSearch{Scanner: s}
	var types []arrow.DataType
	for i, o := range order {
		t.keys = append(t.keys, sorter.Key{Column: i, Descending: o.Descending, NullsFirst: o.NullsFirst})
		t.keyInputs, types = append(t.keyInputs, t.inputs.Add(table.Schema.Fields(), o.Column)), append(types, o.Column.Type)
	}
	types = append(types, arrow.PrimitiveTypes.Uint64, arrow.PrimitiveTypes.Uint32)
	if t.best, err = sorter.New(ctx, types, t.keys, *q.Limit, s.budget, s.SpillDir); err != nil {
		return nil, err
	}
	defer t.best.Close()
	if *q.Limit == 0 {
		return nil, nil
	}
	t.plan = s.plan(ctx, q.Files(table), Query{Fields: t.inputs.Fields, Filter: q.Filter, ReadAll: q.ReadAll, RowCounts: q.RowCounts})
	if err := t.run(ctx); err != nil {
		return nil, err
	}
	err = t.best.Each(func(b vec.Batch) error {
		files, rows := vec.Values[snapshot.FileID](b.Columns[len(order)].Data()), vec.Values[uint32](b.Columns[len(order)+1].Data())
		for i := range b.Rows {
			positions = append(positions, position{files[i], rows[i], int32(len(positions))})
		}
		return nil
	})
	return positions, err
}

func (t *topSearch) run(ctx context.Context) error {
	p := t.plan
	slices.SortFunc(p.files, func(a, b candidate) int { return t.compareBounds(a.file.Stats, b.file.Stats) })
	t.queue.compare = t.compareBounds
	// From here on it counts the rows that the search has chosen, so that they are cached for as long as they fit.
	p.wholeRows, p.partRows = 0, 0
	size := 1
	if t.store.Remote() {
		size = roundGrowth * roundGrowth
	}
	for ; len(p.files) > 0 || len(t.queue.groups) > 0; size = min(size*roundGrowth, remoteLookahead) {
		if err := t.openFiles(ctx, min(size, store.Parallelism(t.store, lookahead()))); err != nil {
			return err
		}
		if err := t.readGroups(ctx, size); err != nil {
			return err
		}
	}
	return nil
}

// openFiles queues the row groups of the next files that may have a better row.
func (t *topSearch) openFiles(ctx context.Context, count int) error {
	next, groups := *t.plan, 0
	next.files = nil
	for len(t.plan.files) > 0 && len(next.files) < count && len(t.queue.groups) < maxQueuedGroups {
		c := t.plan.files[0]
		if t.plan.files = t.plan.files[1:]; !t.skips(c.file.Stats) {
			next.files, groups = append(next.files, c), groups+c.file.Groups
		}
	}
	t.queue.groups = slices.Grow(t.queue.groups, groups)
	for group, err := range t.pieces(ctx, &next) {
		if err != nil {
			return err
		}
		t.queue.groups = append(t.queue.groups, group)
	}
	return nil
}

// readGroups reads the best row groups of the queue.
func (t *topSearch) readGroups(ctx context.Context, count int) error {
	t.queue.groups = slices.DeleteFunc(t.queue.groups, func(group piece) bool { return t.skips(group.stats()) })
	groups := t.queue.takeBest(count)
	if t.store.Remote() {
		// Neighbours in a file share a request.
		slices.SortFunc(groups, func(a, b piece) int { return cmp.Or(cmp.Compare(a.file.ID, b.file.ID), a.group-b.group) })
	}
	for _, group := range groups {
		t.plan.wholeRows += group.rows()
	}
	round := *t.plan
	round.chosen = parallel.Inputs(groups)
	return t.eachPiece(ctx, &round, func(next piece) error { return t.readGroup(ctx, next) })
}

// readGroup gives the sorter those of a row group's rows that match and beat the threshold.
func (t *topSearch) readGroup(ctx context.Context, next piece) error {
	if t.skips(next.stats()) {
		return nil
	}
	_, counted := t.filesRead.LoadOrStore(next.file.ID, true)
	next.firstOfFile = !counted
	source := t.source(t.plan, next)
	source.arena = vec.GetArena()
	defer source.arena.Release()
	rows, err := source.matches(ctx, t.plan.Filter)
	if err != nil || rows != nil && len(rows) == 0 {
		return err
	}
	chunks, err := source.load(ctx, next.reader, t.inputs.Fields, t.plan.fieldsFor(next.verdict))
	if err != nil {
		return err
	}
	columns := source.columns(chunks)
	if rows, err = t.currentCutoff().filter.SelectIn(source.arena, columns, rows, nil); err != nil || len(rows) == 0 {
		return err
	}
	found, keys := vec.Batch{Rows: len(rows)}, t.inputs.Columns(columns)
	for _, in := range t.keyInputs {
		found.Columns = append(found.Columns, keys[in.Slot].TakePlain(nil, rows))
	}
	inFile := make([]uint32, len(rows))
	for i, row := range rows {
		inFile[i] = uint32(next.firstRow()) + uint32(row)
	}
	found.Columns = append(found.Columns,
		vec.NewFixed(arrow.PrimitiveTypes.Uint64, nil, slices.Repeat([]snapshot.FileID{next.file.ID}, len(rows))),
		vec.NewFixed(arrow.PrimitiveTypes.Uint32, nil, inFile))
	return t.best.AddTested(found)
}

func (t *topSearch) currentCutoff() *cutoff {
	c, threshold := t.cutoff.Load(), t.best.Threshold()
	if c == nil || c.threshold != threshold {
		if c = (&cutoff{threshold: threshold}); threshold != nil {
			c.filter = predicate.NewFilter(t.inputs, threshold.Condition(t.keyInputs))
		}
		c.judge = skip.NewJudge(c.filter)
		t.cutoff.Store(c)
	}
	return c
}

// skips reports whether no row with these statistics can beat the threshold, and if so counts them as skipped.
func (t *topSearch) skips(stats *skip.Stats) bool {
	none := !t.plan.ReadAll && t.currentCutoff().judge.Verdict(stats) == skip.None
	if none {
		t.plan.skipped(stats.Rows)
	}
	return none
}
