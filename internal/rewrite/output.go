package rewrite

import (
	"context"

	"flightd/internal/datafile"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/layout"
)

const (
	// maxFileRows keeps row numbers well within a deletion vector's 32 bits.
	maxFileRows = 1 << 30
	// keptValues is the most values of a key that an output keeps for its quantiles.
	keptValues = 256
)

// An output writes row groups to a file, which it starts when the first arrives. After finish,
// the next group starts another. Its owner defers abort.
type output struct {
	*job
	// label is nil for rows in arrival order.
	label *snapshot.Cluster

	writer *datafile.Writer
	id     snapshot.FileID
	rows   int64
	// values has, for each key, the value of every stride-th row.
	values [][]expr.Value
	stride int64
}

// write adds a row group, or several if the batch is too large for one.
func (o *output) write(ctx context.Context, b vec.Batch) error {
	for group := range b.Split(2*datafile.GroupRows, datafile.GroupBytes) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if o.writer == nil {
			if err := o.start(); err != nil {
				return err
			}
		}
		if err := o.writer.WriteGroup(withoutIDs(group)); err != nil {
			return err
		}
		if err := o.result.record(o.id, o.rows, idsOf(group)); err != nil {
			return err
		}
		o.keepValues(group)
		if o.rows += int64(group.Rows); o.rows >= maxFileRows {
			o.finish()
		}
	}
	return nil
}

func withoutIDs(b vec.Batch) vec.Batch {
	return vec.Batch{Rows: b.Rows, Columns: b.Columns[:len(b.Columns)-1]}
}

func (o *output) start() (err error) {
	o.mu.Lock()
	o.id, err = o.env.NewFileID()
	o.mu.Unlock()
	if err != nil {
		return err
	}
	o.rows, o.stride = 0, 1
	if o.label != nil {
		o.values = make([][]expr.Value, len(o.label.Keys))
	}
	o.writer, err = datafile.Create(o.lifetime, o.env.Store, o.bin.Files[0].Table, o.id, o.schema.Columns)
	return err
}

// bytes returns the size of the file so far.
func (o *output) bytes() int64 {
	if o.writer == nil {
		return 0
	}
	return o.writer.Bytes()
}

// keepValues samples the keys of a group that starts at o.rows. As the file grows, it doubles
// the stride and drops every other value.
func (o *output) keepValues(group vec.Batch) {
	end := o.rows + int64(group.Rows)
	for ; end > keptValues*o.stride; o.stride *= 2 {
		for k, values := range o.values {
			for i := 0; i < len(values); i += 2 {
				values[i/2] = values[i]
			}
			o.values[k] = values[:(len(values)+1)/2]
		}
	}
	for k := range o.values {
		column, found := expr.ColumnOf(o.schema.Fields(), o.label.Keys[k])
		if !found { // A former key may have been dropped.
			continue
		}
		at, _ := o.schema.Index(column.Leaf.Column)
		key := vec.Child(group.Columns[at], column.Path)
		if vec.Bytes(key) > int64(group.Rows)<<10 { // Too long to be stored.
			continue
		}
		for row := (o.rows + o.stride - 1) / o.stride * o.stride; row < end; row += o.stride {
			o.values[k] = append(o.values[k], expr.ValueAt(key, int(row-o.rows)))
		}
	}
}

// finish ends the file, if one has been started. It does not wait for the disk; Run does.
func (o *output) finish() {
	writer, label := o.writer, o.label
	if writer == nil {
		return
	}
	o.writer = nil
	if label != nil {
		label = new(*label)
		label.Settled, label.Quantiles = o.bin.Settled, nil
		for _, values := range o.values {
			label.Quantiles = append(label.Quantiles, layout.Quantiles(values))
		}
	}
	o.syncing.Go(func() (err error) {
		defer fault.Recover(&err)
		defer writer.Abort()
		f, err := writer.Finish()
		if err != nil {
			return err
		}
		f.Partition, f.Cluster = o.bin.Files[0].Partition, label
		o.publish(f)
		return nil
	})
}

func (o *output) abort() {
	if o.writer != nil {
		o.writer.Abort()
	}
}
