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
	"flightd/layout"
)

// A clustering is a job that reorders rows.
type clustering struct {
	*job
	keys []expr.Column
	// types are those of a whole batch's columns.
	types     []arrow.DataType
	groupRows int
	// order is set from the first sample, before any worker needs it.
	order *layout.Order
}

func (j *job) cluster(ctx context.Context) error {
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

	all := source{rows: j.bin.Rows(), bytes: j.bin.PlainBytes, whole: j.groups(j.result.inputs, j.schema.Fields())}
	all.points = mapLoads(j.groups(j.result.inputs, keyFields), func(b vec.Batch) vec.Batch {
		for k, key := range c.keys {
			b.Columns[k] = vec.Child(b.Columns[k], key.Path)
		}
		return b
	})
	c.groupRows = int(max(1, min(int64(j.bin.GroupRows), datafile.GroupBytes/2/(all.bytes/all.rows+1))))
	if !j.env.Share.whole() {
		return c.layOutShare(ctx, all)
	}
	files, err := j.countFiles(ctx)
	if err != nil {
		return err
	}
	return c.layOut(ctx, j.workers, all, files, nil)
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

// layOut writes a source as about this many files, or, given an output, as part of that file.
// A source that is too large is cut by the layout's upper splits, which a sample decides, and
// each part is laid out in turn.
func (c *clustering) layOut(ctx context.Context, workers int, s source, files int, out *output) error {
	if s.rows <= 1 || s.weight() <= c.bestPartBytes || files == 1 && s.weight() <= c.partBytes {
		return c.layOutAtOnce(ctx, workers, s, files, out)
	}
	oneFile := files == 1
	cells, partCells := files, int(float64(files)*float64(c.bestPartBytes)*0.8/float64(s.weight()))
	if oneFile {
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
	router := c.order.Split(sample, cells, partCells)
	parts, err := c.split(ctx, workers, s, router, nil)
	if err != nil {
		return err
	}
	defer parts.scratch.close()
	if oneFile {
		return c.inOneFile(out, func(out *output) error {
			return each(ctx, 1, indices(router.Cells), func(_ context.Context, part int) error {
				return c.layOut(ctx, 1, c.sourceOf(parts.take(part)), 1, out)
			})
		})
	}
	return each(ctx, workers, indices(router.Cells), func(ctx context.Context, part int) error {
		return c.layOut(ctx, 1, c.sourceOf(parts.take(part)), router.Cells[part], nil)
	})
}

// inOneFile calls write with out, or if that is nil, with an output that it then finishes.
func (c *clustering) inOneFile(out *output, write func(*output) error) error {
	if out != nil {
		return write(out)
	}
	out = &output{job: c.job, label: c.bin.Cluster}
	defer out.abort()
	if err := write(out); err != nil {
		return err
	}
	out.finish()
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
				batches = tidy(append(batches, b))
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
	arranged := c.order.Arrange(&space.rows, points, files, c.groupRows)
	groups := space.gather(batches, slices.Concat(arranged...))
	for _, file := range arranged {
		err := c.inOneFile(out, func(out *output) error { return c.writeGroups(ctx, out, groups[:len(file)]) })
		if err != nil {
			return err
		}
		groups = groups[len(file):]
	}
	return nil
}

func (c *clustering) writeGroups(ctx context.Context, out *output, groups []vec.Batch) error {
	for _, group := range groups {
		// Cells have equal rows. Where the large rows gather, one cell makes several files.
		if out.bytes() >= 2*c.bin.TargetBytes {
			out.finish()
		}
		if err := out.write(ctx, group); err != nil {
			return err
		}
	}
	return nil
}

func indices[T any](items []T) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for i := 0; i < len(items) && yield(i); i++ {
		}
	}
}
