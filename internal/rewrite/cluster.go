package rewrite

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/parallel"
	"flightd/internal/vec"
	"flightd/layout/order"
)

// A clustering is a rewriter that reorders rows.
type clustering struct {
	*rewriter
	keys      []column.Column
	forms     forms
	groupRows int
	// order is set from the first sample, before any worker needs it.
	order *order.Order
}

// cluster lays out the inputs' live rows, which have about this decoded size.
func (rw *rewriter) cluster(ctx context.Context, inputs []input, bytes int64) error {
	c := &clustering{rewriter: rw}
	var keyFields []column.Field
	leaves := rw.bin.Cluster.Keys
	if rw.bin.Demand != nil {
		leaves = rw.bin.Demand.Columns
	}
	for _, leaf := range leaves {
		key, found := column.Of(rw.schema.Fields(), leaf)
		if !found {
			return fault.Invalid("a clustering key of the plan is not in the schema; plan the OPTIMIZE again")
		}
		at, _ := rw.schema.Index(leaf.Column)
		c.keys, keyFields = append(c.keys, key), append(keyFields, rw.schema.Fields()[at])
	}
	c.forms = make(forms, len(rw.schema.Fields())+1)
	for i, field := range rw.schema.Fields() {
		if slices.ContainsFunc(keyFields, func(key column.Field) bool { return key.ID == field.ID }) {
			continue
		}
		if c.forms[i].dtype = field.Type; arrow.IsBinaryLike(field.Type.ID()) {
			c.forms[i].book = newCodebook(rw.memory / codebookShare / int64(len(c.forms)))
		}
	}

	all := source{rows: sum(inputs, input.LiveRows), bytes: max(bytes, 0), whole: rw.groups(inputs, reading{rw.schema.Fields(), c.forms})}
	all.points = mapLoads(rw.groups(inputs, reading{fields: keyFields}), func(b vec.Batch) vec.Batch {
		for k, key := range c.keys {
			b.Columns[k] = vec.Child(b.Columns[k], key.Path)
		}
		return b
	})
	c.groupRows = int(max(1, min(int64(rw.bin.GroupRows), datafile.GroupBytes*7/8/(all.bytes/all.rows+1))))
	cells, err := rw.countFiles(ctx, inputs)
	if err != nil {
		return err
	}
	cells = int(min(int64(cells), all.rows))
	if !rw.env.Shard.whole() {
		return c.layOutShard(ctx, all, cells)
	}
	return rw.withOutput(rw.bin.Cluster, func(out *output) error { return c.layOut(ctx, rw.workers, all, cells, out) })
}

// points returns the keys and ids of whole batches.
func (c *clustering) points(batches ...vec.Batch) []vec.Batch {
	points := make([]vec.Batch, len(batches))
	for i, b := range batches {
		columns := make([]arrow.Array, 0, len(c.keys)+1)
		for _, key := range c.keys {
			at, _ := c.schema.Index(key.Leaf.Column)
			columns = append(columns, vec.Child(b.Columns[at], key.Path))
		}
		points[i] = vec.Batch{Rows: b.Rows, Columns: append(columns, b.Columns[len(b.Columns)-1])}
	}
	return points
}

// layOut writes a source as about this many cells, each meant to be a file. If files is 0, the
// source continues the cell that out is writing. A source that is too large for memory is first split
// into parts, by the top cuts of the layout of a sample, and each part is then laid out in the same way.
func (c *clustering) layOut(ctx context.Context, workers int, s source, files int, out *output) error {
	// A piece is decoded whole. If one is most of the source, splitting would save little memory.
	if s.rows <= 1 || s.weight() <= max(c.bestPartBytes, s.largestPiece*5/4) || files <= 1 && s.weight() <= c.partBytes {
		return c.layOutInMemory(ctx, workers, s, files, out)
	}
	cells, partCells := files, int(float64(files)*float64(c.bestPartBytes)*0.8/float64(s.weight()))
	if files <= 1 {
		cells, partCells = int(s.weight()*3/2/c.partBytes)+1, 1
	}
	limitParts := func(most int64) {
		parts := int(min(max(most, 2), maxParts))
		partCells = min(max(partCells, (cells+parts-1)/parts), cells-1)
	}
	limitParts(s.fanOut(c.batchBytes, len(c.forms)))
	sample, err := c.sample(ctx, workers, s, cells/partCells)
	if err != nil {
		return err
	}
	if int64(sample.Rows) < s.rows {
		limitParts(int64(sample.Rows) / leastPartSampleRows)
	}
	return c.split(ctx, workers, s, c.order.Split(sample, cells, partCells, int(s.rows)/c.groupRows), nil, func(parts []part) error {
		if files > 1 && workers > 1 {
			return c.layOutInParallel(ctx, parts)
		}
		if files == 1 {
			out.startCell(sum(parts, func(p part) int64 { return p.Bytes }))
		}
		if files <= 1 {
			for i := range parts {
				parts[i].files = 0
			}
		}
		return c.layOutInSequence(ctx, parts, out)
	})
}

// layOutInParallel gives each worker a range of neighbouring parts, so that parts which prove
// small can share a file.
func (c *clustering) layOutInParallel(ctx context.Context, parts []part) error {
	ranges := divide(parts, c.workers, part.weight)
	return parallel.Each(ctx, c.workers, slices.Values(ranges), func(ctx context.Context, parts []part) error {
		return c.withOutput(c.bin.Cluster, func(out *output) error { return c.layOutInSequence(ctx, parts, out) })
	})
}

func (c *clustering) layOutInSequence(ctx context.Context, parts []part, out *output) error {
	for _, p := range parts {
		if err := c.layOut(ctx, 1, c.sourceOf(p.Take()), p.files, out); err != nil {
			return err
		}
	}
	return nil
}

// layOutInMemory is layOut for a source that seems to fit in memory. The size of live rows is
// estimated from their files' mean, which is far too low if only short rows were deleted. If they
// turn out not to fit, it calls layOut again with a better estimate.
func (c *clustering) layOutInMemory(ctx context.Context, workers int, s source, files int, out *output) error {
	var rows, bytes int64
	underestimated := func() bool { return bytes > max(c.partBytes, s.bytes+s.bytes/2) }
	err := c.inWorkspace(s.bytes+s.weight(), func(space *workspace) error {
		var batches []vec.Batch
		for l := range s.whole {
			b, err := l.get(ctx, &space.rows)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if rows, bytes = rows+int64(b.Rows), bytes+c.forms.plainBytes(b); underestimated() {
				return nil
			}
			if b.Rows < tinyRows { // Only batches of one form can be joined.
				b = c.forms.columns(b).Plain(&space.rows)
			}
			if b.Rows > 0 {
				batches = concatTiny(append(batches, b))
			}
		}
		return c.arrange(ctx, space, batches, rows, files, out)
	})
	if err != nil || !underestimated() {
		return err
	}
	s.bytes = (bytes/rows + 1) * s.rows
	return c.layOut(ctx, workers, s, files, out)
}

// arrange lays out batches that hold this many rows.
func (c *clustering) arrange(ctx context.Context, space *workspace, batches []vec.Batch, rows int64, files int, out *output) error {
	if len(batches) == 0 {
		return nil
	}
	points := c.points(batches...)
	if c.order == nil {
		c.learn(vec.ConcatBatches(subsample(points, rows, orderSampleRows)), rows)
	}
	cells := c.order.Arrange(&space.rows, points, max(files, 1), c.groupRows)
	groups := space.gather(c.forms, batches, slices.Concat(cells...))
	for _, cell := range cells {
		if files > 0 {
			out.startCell(sum(groups[:len(cell)], vec.Batch.Bytes))
		}
		for _, group := range groups[:len(cell)] {
			if err := out.add(ctx, group); err != nil {
				return err
			}
		}
		groups = groups[len(cell):]
	}
	return nil
}
