package rewrite

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/column"
	"flightd/internal/datafile"
	"flightd/internal/parallel"
	"flightd/internal/value"
)

// oversizedCopies is how many copies of a row its reader holds: stored, decompressed and decoded.
const oversizedCopies = 3

// An oversizedRow is larger than datafile.GroupBytes, so it is alone in its row group. Sorting it
// with the other rows would copy it many times. It is ordered by its row group's statistics
// instead, and goes straight from its input to a file that holds only such rows.
type oversizedRow struct {
	openInput
	group int
	bytes int64
}

func (r oversizedRow) size() int64 { return r.bytes }

func (r oversizedRow) info() datafile.Group { return r.reader.Groups()[r.group] }

// findOversized returns the bin's live oversized rows, in order of id.
func (rw *rewriter) findOversized(ctx context.Context) (rows []oversizedRow, _ error) {
	fields := rw.schema.Fields()
	large := slices.DeleteFunc(slices.Clone(rw.result.inputs), func(in input) bool { return in.PlainBytes <= datafile.GroupBytes })
	for in, err := range rw.open(large) {
		if err != nil {
			return nil, err
		}
		for group, g := range in.reader.Groups() {
			if g.Rows > 1 || in.liveCount(g) == 0 {
				continue
			}
			bytes := in.reader.StoredBytes(group, fields)
			if bytes <= datafile.GroupBytes { // It may be larger once it is decompressed.
				b, err := in.read(ctx, nil, in.reader, group, reading{fields: fields})
				if err != nil {
					return nil, err
				}
				bytes = b.Bytes()
			}
			if bytes > datafile.GroupBytes {
				rows = append(rows, oversizedRow{in, group, bytes})
			}
		}
	}
	return rows, nil
}

// workersFor returns how many workers the memory allows if each may hold one of these rows.
func (rw *rewriter) workersFor(rows []oversizedRow) int {
	workers := int64(rw.workers)
	for _, r := range rows {
		workers = min(workers, rw.memory/(oversizedCopies*r.bytes))
	}
	return int(max(workers, 1))
}

// withoutOversized returns the inputs that have other live rows, with these rows marked as deleted.
func withoutOversized(inputs []input, rows []oversizedRow) (rest []input) {
	for _, in := range inputs {
		for ; len(rows) > 0 && rows[0].firstID == in.firstID; rows = rows[1:] {
			in.File = in.Without(roaring.BitmapOf(uint32(rows[0].info().FirstRow)))
			in.PlainBytes = max(in.PlainBytes-rows[0].bytes, tinyFileBytes)
		}
		if in.LiveRows() > 0 {
			rest = append(rest, in)
		}
	}
	return rest
}

// writeOversized writes this task's part of the rows, sorted by the keys.
func (rw *rewriter) writeOversized(ctx context.Context, rows []oversizedRow) error {
	slices.SortStableFunc(rows, func(a, b oversizedRow) int {
		return slices.CompareFunc(rw.bin.Cluster.Keys, rw.bin.Cluster.Keys, func(key, _ column.Leaf) int {
			return value.Compare(a.info().Stats.Of(key).Min, b.info().Stats.Of(key).Min)
		})
	})
	rows = divide(rows, max(rw.env.Shard.Count, 1), oversizedRow.size)[rw.env.Shard.Index]
	workers := rw.workersFor(rows)
	return parallel.Each(ctx, workers, slices.Values(divide(rows, workers, oversizedRow.size)), func(ctx context.Context, rows []oversizedRow) error {
		return rw.withOutput(rw.bin.Cluster, func(out *output) error {
			out.startCell(sum(rows, oversizedRow.size))
			for _, r := range rows {
				b, err := r.read(ctx, nil, r.reader, r.group, reading{fields: rw.schema.Fields()})
				if err != nil {
					return err
				}
				if err := out.add(ctx, b); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
