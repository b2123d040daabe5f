package rewrite

import (
	"context"
	"iter"
	"slices"

	"flightd/layout"
	"flightd/layout/order"
)

const (
	// maxClusterShards is where more shards stop paying, as each reads the whole bin.
	maxClusterShards = 16
	// A shard consists of whole parts. With partsPerShard in each, shards are about equal in size.
	partsPerShard = 8
)

// A Shard is one of Count independent tasks that together rewrite a bin.
// The zero Shard is the whole bin.
type Shard struct{ Index, Count int }

// Shards returns how many shards a bin is worth, up to the wanted number.
func Shards(bin layout.Bin, wanted int) int {
	most := len(bin.Files)
	if bin.Cluster != nil {
		most = int(min(bin.Bytes()/bin.TargetBytes, maxClusterShards))
	} else if bin.GroupSizes != nil {
		most = len(bin.GroupSizes)
	}
	return max(1, min(wanted, most))
}

func (s Shard) whole() bool { return s.Count <= 1 }

// ofShard yields the items that belong to a shard: every Count-th one.
func ofShard[T any](s Shard, items []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := s.Index; i < len(items) && yield(items[i]); i += max(s.Count, 1) {
		}
	}
}

// layOutShard writes the files in one region of the layout. Every shard finds the same top
// cuts, so the regions hold each row once, and the files are as good as those of a single run.
func (c *clustering) layOutShard(ctx context.Context, all source, files int) error {
	router, err := c.commonCuts(ctx, all, files)
	if err != nil {
		return err
	}
	indices := make([]int, len(router.Cells))
	for i := range indices {
		indices[i] = i
	}
	regions := divide(indices, c.env.Shard.Count, func(part int) int64 { return int64(router.Cells[part]) })
	unwanted := slices.Concat(slices.Delete(regions, c.env.Shard.Index, c.env.Shard.Index+1)...)
	return c.split(ctx, c.workers, all, router, unwanted, func(parts []part) error { return c.layOutInParallel(ctx, parts) })
}

// commonCuts returns the top cuts for this many files.
// INVARIANT: they depend on the bin alone, not on this machine's memory or cores.
func (c *clustering) commonCuts(ctx context.Context, all source, files int) (*order.Router, error) {
	own := c.budget
	c.budget = &budget{workers: own.workers, partBytes: cachedPartBytes, batchBytes: cachedPartBytes / 4}
	defer func() { c.budget = own }()
	partCells := max(1, files/(partsPerShard*c.env.Shard.Count))
	sample, err := c.sample(ctx, c.workers, all, files/partCells)
	if err != nil {
		return nil, err
	}
	return c.order.Split(sample, files, partCells, int(all.rows)/c.groupRows), nil
}
