package rewrite

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/datafile"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/vec"
	"flightd/layout/order"
)

// A clustering is a job that reorders rows.
type clustering struct {
	*job
	keys []expr.Column
	// types are those of a whole batch's columns.
	types     []arrow.DataType
	groupRows int
	// order is set from the first sample, before any worker needs it.
	order *order.Order
}

// cluster lays out the inputs' live rows, which have about this decoded size.
func (j *job) cluster(ctx context.Context, inputs []input, bytes int64) error {
	c := &clustering{job: j}
	var keyFields []expr.Field
	for _, leaf := range j.bin.Cluster.Keys {
		key, found := expr.ColumnOf(j.schema.Fields(), leaf)
		if !found {
			return fault.Invalid("a clustering key of the plan is not in the schema; plan the OPTIMIZE again")
		}
		at, _ := j.schema.Index(leaf.Column)
		c.keys, keyFields = append(c.keys, key), append(keyFields, j.schema.Fields()[at])
	}
	for _, field := range j.schema.Fields() {
		c.types = append(c.types, field.Type)
	}
	c.types = append(c.types, arrow.PrimitiveTypes.Uint64)

	all := source{rows: sum(inputs, input.LiveRows), bytes: max(bytes, 0), whole: j.groups(inputs, j.schema.Fields())}
	all.points = mapLoads(j.groups(inputs, keyFields), func(b vec.Batch) vec.Batch {
		for k, key := range c.keys {
			b.Columns[k] = vec.Child(b.Columns[k], key.Path)
		}
		return b
	})
	c.groupRows = int(max(1, min(int64(j.bin.GroupRows), datafile.GroupBytes*7/8/(all.bytes/all.rows+1))))
	cells, err := j.countFiles(ctx, inputs)
	if err != nil {
		return err
	}
	cells = int(min(int64(cells), all.rows))
	if !j.env.Shard.whole() {
		return c.layOutShard(ctx, all, cells)
	}
	return j.withOutput(j.bin.Cluster, func(out *output) error { return c.layOut(ctx, j.workers, all, cells, out) })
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

// layOut writes a source as about this many cells, each meant to be a file. With 0, the source is
// part of the cell that out is writing. A source that is too large is cut by the layout's upper
// splits, which a sample decides, and each part is laid out in turn.
func (c *clustering) layOut(ctx context.Context, workers int, s source, files int, out *output) error {
	// Where one piece is most of a source, the parts would need nearly as much memory as the whole.
	if s.rows <= 1 || s.weight() <= max(c.bestPartBytes, s.largestPiece*5/4) || files <= 1 && s.weight() <= c.partBytes {
		return c.layOutAtOnce(ctx, workers, s, files, out)
	}
	cells, partCells := files, int(float64(files)*float64(c.bestPartBytes)*0.8/float64(s.weight()))
	if files <= 1 {
		cells, partCells = int(s.weight()*3/2/c.partBytes)+1, 1
	}
	limitParts := func(most int64) {
		parts := int(min(max(most, 2), maxParts))
		partCells = min(max(partCells, (cells+parts-1)/parts), cells-1)
	}
	limitParts(s.fanOut(c.batchBytes, len(c.types)))
	sample, err := c.sample(ctx, workers, s, cells/partCells)
	if err != nil {
		return err
	}
	if int64(sample.Rows) < s.rows {
		limitParts(int64(sample.Rows) / leastPartSampleRows)
	}
	return c.split(ctx, workers, s, c.order.Split(sample, cells, partCells), nil, func(parts []part) error {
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
		return c.layOutInTurn(ctx, parts, out)
	})
}

// layOutInParallel gives each worker a range of neighbouring parts, so that parts which prove
// small can share a file.
func (c *clustering) layOutInParallel(ctx context.Context, parts []part) error {
	ranges := divide(parts, c.workers, part.weight)
	return each(ctx, c.workers, slices.Values(ranges), func(ctx context.Context, parts []part) error {
		return c.withOutput(c.bin.Cluster, func(out *output) error { return c.layOutInTurn(ctx, parts, out) })
	})
}

func (c *clustering) layOutInTurn(ctx context.Context, parts []part, out *output) error {
	for _, p := range parts {
		if err := c.layOut(ctx, 1, c.sourceOf(p.Take()), p.files, out); err != nil {
			return err
		}
	}
	return nil
}

// layOutAtOnce is layOut for a source that seems to fit in memory. The size of a bin's own rows is
// a guess, which is far too low where deletes left the long rows. If so, it starts over.
func (c *clustering) layOutAtOnce(ctx context.Context, workers int, s source, files int, out *output) error {
	var rows, bytes int64
	misjudged := func() bool { return bytes > max(c.partBytes, s.bytes+s.bytes/2) }
	err := c.inWorkspace(s.bytes+s.weight(), func(space *workspace) error {
		var batches []vec.Batch
		for l := range s.whole {
			b, err := l.get(ctx, &space.rows)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if rows, bytes = rows+int64(b.Rows), bytes+b.Bytes(); misjudged() {
				return nil
			}
			if b.Rows > 0 {
				batches = joinTiny(append(batches, b))
			}
		}
		return c.arrange(ctx, space, batches, rows, files, out)
	})
	if err != nil || !misjudged() {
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
		c.learn(vec.ConcatBatches(thin(points, rows, orderSampleRows)), rows)
	}
	cells := c.order.Arrange(&space.rows, points, max(files, 1), c.groupRows)
	groups := space.gather(batches, slices.Concat(cells...))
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
