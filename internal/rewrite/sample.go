package rewrite

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"flightd/internal/vec"
	"flightd/layout/order"
)

const (
	// orderSampleRows is enough to learn a key's ranks from.
	orderSampleRows = 16 << 10
	// With partSampleRows sampled for each part, the parts' sizes differ by about 3%.
	partSampleRows = 1 << 10
	// With leastPartSampleRows, they differ by about 9%.
	leastPartSampleRows = 128
	// leastSampleRows is drawn however little memory there is.
	leastSampleRows = 64
)

// sample returns enough of a source's points to cut it into this many parts, or as many as fit.
// The keys' size shows only as they are read, so it subsamples what it has drawn whenever that is too much.
func (c *clustering) sample(ctx context.Context, workers int, s source, parts int) (vec.Batch, error) {
	wanted := min(max(int64(parts)*partSampleRows, orderSampleRows), s.rows)
	var mu sync.Mutex
	var drawn []vec.Batch
	var drawnBytes int64
	err := c.readBatches(ctx, workers, s.points, nil, func(_ *workspace, points []vec.Batch) error {
		mu.Lock()
		drawing := wanted
		mu.Unlock()
		next := subsample(points, s.rows, drawing)
		mu.Lock()
		defer mu.Unlock()
		if wanted < drawing {
			next = subsample(next, s.rows, wanted)
		}
		if b := vec.ConcatBatches(next); b.Rows > 0 {
			drawn, drawnBytes = append(drawn, b), drawnBytes+sampleBytes(b)
		}
		for drawnBytes > 2*c.partBytes && wanted > leastSampleRows {
			wanted = max(wanted*3/4, leastSampleRows)
			drawn = subsample(drawn, s.rows, wanted)
			drawnBytes = sampleBytes(drawn...)
		}
		return nil
	})
	if err != nil {
		return vec.Batch{}, err
	}
	slices.SortFunc(drawn, func(a, b vec.Batch) int { return cmp.Compare(idsOf(a)[0], idsOf(b)[0]) })
	sample := vec.ConcatBatches(drawn)
	if c.order == nil {
		c.learn(sample, s.rows)
	}
	return sample, nil
}

// sampleBytes returns the memory that points take as they are drawn, joined and coded.
func sampleBytes(points ...vec.Batch) (total int64) {
	for _, b := range points {
		total += weight(int64(b.Rows), 3*b.Bytes())
	}
	return total
}

func (c *clustering) learn(sample vec.Batch, rows int64) {
	if c.bin.Demand != nil {
		c.order = order.Learned(c.bin.Demand, sample)
	} else {
		c.order = order.New(c.bin.Cluster.Layout, sample, rows, c.bin.OtherRows)
	}
}

// subsample keeps each point with a chance of wanted in all. The choice depends on its id alone, so
// it is the same on every machine.
func subsample(points []vec.Batch, all, wanted int64) (kept []vec.Batch) {
	limit := uint64(min(float64(wanted)/float64(all), 1) * (math.MaxUint32 + 1))
	var rows []int32
	for _, b := range points {
		rows = rows[:0]
		for row, id := range idsOf(b) {
			if hashID(id) < limit {
				rows = append(rows, int32(row))
			}
		}
		if len(rows) > 0 {
			kept = append(kept, b.Take(rows))
		}
	}
	return kept
}

// hashID hashes an id to 32 bits.
func hashID(n uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15
	n = (n + 1) * golden
	return (n ^ n>>29) * golden >> 32
}
