package rewrite

import (
	"context"
	"iter"

	"flightd/layout"
)

const (
	// maxClusterShares is where more shares stop paying, as each reads the whole bin.
	maxClusterShares = 16
	// partsPerShare makes shares even, though they consist of whole parts.
	partsPerShare = 8
)

// A Share is one of Count runs that need no word with each other, and together rewrite a bin.
// The zero Share is the whole bin.
type Share struct{ Index, Count int }

// Shares returns how many shares a bin is worth, up to the wanted number.
func Shares(bin layout.Bin, wanted int) int {
	most := len(bin.Files)
	if bin.Cluster != nil {
		most = int(min(bin.Bytes()/bin.TargetBytes, maxClusterShares))
	} else if bin.Chains != nil {
		most = len(bin.Chains)
	}
	return max(1, min(wanted, most))
}

func (s Share) whole() bool { return s.Count <= 1 }

// dealt yields the items that fall to a share.
func dealt[T any](s Share, items []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := s.Index; i < len(items) && yield(items[i]); i += max(s.Count, 1) {
		}
	}
}

// layOutShare writes the files in one region of the layout. Every share finds the same upper
// cuts, so the regions hold each row once, and the files are as good as those of a single run.
func (c *clustering) layOutShare(ctx context.Context, all source) error {
	router, files, err := c.commonCuts(ctx, all)
	if err != nil {
		return err
	}
	var unwanted []int
	before := 0
	for part, cells := range router.Cells {
		if middle := before + cells/2; middle*c.env.Share.Count/files != c.env.Share.Index {
			unwanted = append(unwanted, part)
		}
		before += cells
	}
	parts, err := c.split(ctx, c.workers, all, router, unwanted)
	if err != nil {
		return err
	}
	defer parts.scratch.close()
	return each(ctx, c.workers, indices(router.Cells), func(ctx context.Context, part int) error {
		return c.layOut(ctx, 1, c.sourceOf(parts.take(part)), router.Cells[part], nil)
	})
}

// commonCuts returns the upper cuts, and the files that their parts make in all.
// INVARIANT: they depend on the bin alone, not on this machine's memory or cores.
func (c *clustering) commonCuts(ctx context.Context, all source) (_ *layout.Router, files int, _ error) {
	own := c.budget
	c.budget = &budget{workers: own.workers, partBytes: cachedPartBytes, batchBytes: cachedPartBytes / 4}
	defer func() { c.budget = own }()
	cells, err := c.countFiles(ctx)
	if err != nil {
		return nil, 0, err
	}
	partCells := max(1, cells/(partsPerShare*c.env.Share.Count))
	sample, err := c.sample(ctx, c.workers, all, cells/partCells)
	if err != nil {
		return nil, 0, err
	}
	router := c.order.Split(sample, cells, partCells)
	for _, cells := range router.Cells {
		files += cells
	}
	return router, files, nil
}
