package rewrite

import (
	"context"

	"flightd/internal/column"
	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/layout"
)

const (
	// roomyValueBytes is the mean decoded size up to which values never make a row group smaller than the least
	// that the layout plans. Smaller column chunks are not worth their overhead.
	roomyValueBytes = 16
	// maxFileRows keeps row numbers well within a deletion vector's 32 bits.
	maxFileRows = 1 << 30
	// keptValues is the most values of a key that an output keeps for its quantiles.
	keptValues = 256
)

// An output writes row groups to a file, which it starts when the first arrives. After finish,
// the next group starts another. It ends files by their real size, since no estimate holds where
// rows differ: the large ones may all have the same key, or be the only ones that do not compress.
type output struct {
	*rewriter
	// cluster is nil for rows in arrival order.
	cluster *snapshot.Cluster

	writer *datafile.Writer
	id     snapshot.FileID
	rows   int64
	// values has, for each key, the value of every stride-th row.
	values [][]value.Value
	stride int64
	// cellBytes is the decoded size of the rows that the current cell has yet to add.
	cellBytes int64
}

// withOutput calls write with a new output, and then finishes its last file.
func (rw *rewriter) withOutput(cluster *snapshot.Cluster, write func(*output) error) error {
	out := &output{rewriter: rw, cluster: cluster}
	defer out.abort()
	if err := write(out); err != nil {
		return err
	}
	out.finish()
	return nil
}

// startCell says that the next rows, of this decoded size, are one cell. They start a new file, unless
// the current one is under half of the target size.
func (o *output) startCell(bytes int64) {
	if o.bytes() >= o.bin.TargetBytes/2 {
		o.finish()
	}
	o.cellBytes = bytes
}

// groupBytes returns the most decoded bytes in a row group. It is less than a file, so that a file
// can end near the target size.
func (rw *rewriter) groupBytes() int64 {
	columns := len(rw.schema.Columns)
	return min(max(rw.bin.TargetBytes, int64(columns*layout.GroupRows(0, columns))*roomyValueBytes), datafile.GroupBytes)
}

// add writes some of the cell's rows, as one row group if they fit in one. It ends a file at the
// target size if the rest of the cell looks like enough for another, and at twice that size anyway.
func (o *output) add(ctx context.Context, b vec.Batch) error {
	target := float64(o.bin.TargetBytes)
	groups := int(b.Bytes()/o.groupBytes()) + 1 // Equal groups avoid a tiny last one.
	for group := range b.Split(min((b.Rows+groups-1)/groups, 2*datafile.GroupRows), o.groupBytes()) {
		before, decoded := o.bytes(), group.Bytes()
		if err := o.write(ctx, group); err != nil {
			return err
		}
		o.cellBytes -= decoded
		size, stored := float64(o.bytes()), float64(o.bytes()-before)
		// A cell that has outgrown its announced size may have any number of rows left.
		enoughLeft := o.cellBytes < 0 || float64(o.cellBytes)*stored/float64(decoded) >= target*2/3
		if size+stored/2 >= target && enoughLeft || size >= 2*target || o.rows >= maxFileRows {
			o.finish()
		}
	}
	return nil
}

// write adds one row group to the file.
func (o *output) write(ctx context.Context, group vec.Batch) error {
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
	o.rows += int64(group.Rows)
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
	if o.cluster != nil {
		o.values = make([][]value.Value, len(o.cluster.Keys))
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
		column, found := column.Of(o.schema.Fields(), o.cluster.Keys[k])
		if !found { // A former key may have been dropped.
			continue
		}
		at, _ := o.schema.Index(column.Leaf.Column)
		key := vec.Child(group.Columns[at], column.Path)
		if vec.Bytes(key) > int64(group.Rows)<<10 { // Too long to be stored.
			continue
		}
		for row := (o.rows + o.stride - 1) / o.stride * o.stride; row < end; row += o.stride {
			o.values[k] = append(o.values[k], value.At(key, int(row-o.rows)))
		}
	}
}

// finish ends the file, if one has been started. It does not wait for the disk; Run does.
func (o *output) finish() {
	writer, cluster := o.writer, o.cluster
	if writer == nil {
		return
	}
	o.writer = nil
	if cluster != nil {
		cluster = new(*cluster)
		cluster.Fingerprint, cluster.Quantiles = o.bin.Fingerprint, nil
		for _, values := range o.values {
			cluster.Quantiles = append(cluster.Quantiles, layout.Quantiles(values))
		}
	}
	o.syncing.Go(func() (err error) {
		defer fault.Recover(&err)
		defer writer.Abort()
		f, err := writer.Finish()
		if err != nil {
			return err
		}
		f.Partition, f.Cluster = o.bin.Files[0].Partition, cluster
		o.publish(f)
		return nil
	})
}

func (o *output) abort() {
	if o.writer != nil {
		o.writer.Abort()
	}
}
