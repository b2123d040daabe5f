package rewrite

import (
	"context"

	"flightd/internal/datafile"
	"flightd/internal/vec"
)

// copyChains runs a bin whose rows keep their order.
func (j *job) copyChains(ctx context.Context) error {
	inputs := j.result.inputs
	if j.bin.Chains == nil {
		return each(ctx, j.workers, dealt(j.env.Share, inputs), j.copyFile)
	}
	var chains [][]input
	for _, length := range j.bin.Chains {
		chains, inputs = append(chains, inputs[:length]), inputs[length:]
	}
	return each(ctx, j.workers, dealt(j.env.Share, chains), j.merge)
}

// copyFile copies a file's live rows group by group, so its boxes only shrink.
func (j *job) copyFile(ctx context.Context, in input) error {
	out := &output{job: j}
	defer out.abort()
	if in.Cluster != nil {
		label := *in.Cluster
		label.TargetBytes = int64(float64(label.TargetBytes) * float64(in.LiveRows()) / float64(in.Rows))
		out.label = &label
	}
	for group := range j.groups([]input{in}, j.schema.Fields()) {
		b, err := group.get(ctx, nil)
		if err != nil {
			return err
		}
		if err := out.write(ctx, b); err != nil {
			return err
		}
	}
	out.finish()
	return nil
}

// merge streams a chain of files into full row groups and files of the target size. The last
// file takes in a tail that would be small by itself.
func (j *job) merge(ctx context.Context, chain []input) error {
	out := &output{job: j}
	defer out.abort()
	var left int64
	for _, in := range chain {
		left += in.LiveRows()
	}
	var pending []vec.Batch
	var rows int
	var bytes int64
	flush := func() error {
		before := out.bytes()
		if err := out.write(ctx, vec.ConcatBatches(pending)); err != nil {
			return err
		}
		left -= int64(rows)
		pending, rows, bytes = nil, 0, 0
		if size := out.bytes(); size+(size-before)/2 >= j.bin.TargetBytes && 3*left >= 2*out.rows {
			out.finish()
		}
		return nil
	}
	for group := range j.groups(chain, j.schema.Fields()) {
		b, err := group.get(ctx, nil)
		if err != nil {
			return err
		}
		for b.Rows > 0 {
			head := b.Slice(0, min(b.Rows, j.bin.GroupRows-rows))
			b = b.Slice(head.Rows, b.Rows)
			pending, rows, bytes = append(pending, head), rows+head.Rows, bytes+head.Bytes()
			if rows == j.bin.GroupRows || bytes >= min(j.partBytes, datafile.GroupBytes*3/4) {
				if err := flush(); err != nil {
					return err
				}
			}
		}
		pending = tidy(pending)
	}
	if err := flush(); err != nil {
		return err
	}
	out.finish()
	return nil
}

// tidy joins the last batches of a list while they are tiny, since each costs arrayOverhead for
// every column.
func tidy(batches []vec.Batch) []vec.Batch {
	const many, tinyRows = 16, 64
	from := len(batches)
	for from > 0 && batches[from-1].Rows < tinyRows {
		from--
	}
	if len(batches)-from < many {
		return batches
	}
	return append(batches[:from], vec.ConcatBatches(batches[from:]))
}
