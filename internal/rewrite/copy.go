package rewrite

import (
	"context"

	"flightd/internal/datafile"
	"flightd/internal/parallel"
	"flightd/internal/vec"
)

// copyGroups runs a bin whose rows keep their order.
func (rw *rewriter) copyGroups(ctx context.Context, workers int) error {
	inputs := rw.result.inputs
	if rw.bin.GroupSizes == nil {
		return parallel.Each(ctx, workers, ofShard(rw.env.Shard, inputs), rw.copyFile)
	}
	var groups [][]input
	for _, length := range rw.bin.GroupSizes {
		groups, inputs = append(groups, inputs[:length]), inputs[length:]
	}
	return parallel.Each(ctx, workers, ofShard(rw.env.Shard, groups), func(ctx context.Context, group []input) error {
		return rw.withOutput(nil, func(out *output) error { return rw.concatenate(ctx, group, out) })
	})
}

// copyFile copies a file's live rows group by group, so its boxes only shrink.
func (rw *rewriter) copyFile(ctx context.Context, in input) error {
	cluster := in.Cluster
	if cluster != nil {
		cluster = new(*cluster)
		cluster.TargetBytes = int64(float64(cluster.TargetBytes) * float64(in.LiveRows()) / float64(in.Rows))
	}
	return rw.withOutput(cluster, func(out *output) error {
		for l := range rw.groups([]input{in}, reading{fields: rw.schema.Fields()}) {
			b, err := l.get(ctx, nil)
			if err != nil {
				return err
			}
			for group := range b.Split(2*datafile.GroupRows, datafile.GroupBytes) {
				if err := out.write(ctx, group); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// concatenate streams a group of files into full row groups.
func (rw *rewriter) concatenate(ctx context.Context, group []input, out *output) error {
	out.startCell(sum(group, func(in input) int64 { return in.liveBytes() + idBytes*in.LiveRows() }))
	maxBytes := min(rw.partBytes, rw.groupBytes())
	var pending []vec.Batch
	var rows int
	var bytes int64
	flush := func() error {
		group := vec.ConcatBatches(pending)
		pending, rows, bytes = nil, 0, 0
		return out.add(ctx, group)
	}
	for l := range rw.groups(group, reading{fields: rw.schema.Fields()}) {
		b, err := l.get(ctx, nil)
		if err != nil {
			return err
		}
		for b.Rows > 0 {
			// The margin is for the bitmaps that joining adds to batches without nulls.
			n := b.Fit(0, rw.bin.GroupRows-rows, maxBytes*7/8-bytes)
			if n > 0 || rows == 0 {
				head := b.Slice(0, max(n, 1))
				b = b.Slice(head.Rows, b.Rows)
				pending, rows, bytes = concatTiny(append(pending, head)), rows+head.Rows, bytes+head.Bytes()
			}
			if n == 0 {
				if err := flush(); err != nil {
					return err
				}
			}
		}
	}
	return flush()
}

// A batch of under tinyRows is tiny.
const tinyRows = 64

// concatTiny concatenates the last batches of a list if many of them are tiny, since each costs
// arrayOverhead for every column.
func concatTiny(batches []vec.Batch) []vec.Batch {
	const many = 16
	from := len(batches)
	for from > 0 && batches[from-1].Rows < tinyRows {
		from--
	}
	if len(batches)-from < many {
		return batches
	}
	return append(batches[:from], vec.ConcatBatches(batches[from:]))
}
