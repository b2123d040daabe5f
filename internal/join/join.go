// Package join matches the rows of a merge's source with those of its target, by key and in bounded memory.
//
// It is a Grace hash join. A source that fits in memory is indexed, and the target's rows are looked up in it.
// A larger one is split into parts by the hash of its key, and so is the target. Each pair of parts is then
// joined in the same way. Rows with equal keys are in the same part, so the work grows with the size of the inputs.
package join

import (
	"context"
	"math"
	"math/bits"

	"flightd/internal/predicate"
	"flightd/internal/spill"
	"flightd/internal/vec"
)

const (
	// rowOverhead is what indexing a row takes beside its values.
	rowOverhead = 32
	// maxParts keeps what a block gives to each part large enough to be worth a write.
	maxParts = 64
)

// Rows passes batches to yield until that fails.
type Rows func(yield func(vec.Batch) error) error

// Source is the side of a join that is indexed.
type Source struct {
	Each        Rows
	Rows, Bytes int64
}

func (s Source) weight() int64 { return s.Bytes + s.Rows*rowOverhead }

// Join says how to match rows. The batches of both sides start with the columns of the key.
type Join struct {
	Keys []predicate.Key
	// Repeated is called for two rows of the source that have the same key. It says whether the later
	// one replaces the earlier, or is dropped.
	Repeated func(b vec.Batch, earlier, later int) (replaces bool, err error)
	// BlockBytes is how much of the source is indexed at once.
	BlockBytes int64
	// Dir is the folder for temporary files.
	Dir string
}

// MemoryBytes is about what Run takes for a source: a block, its pieces before they are concatenated, and rows
// that are copied from it.
func (j *Join) MemoryBytes(source Source) int64 { return 3 * min(source.weight(), j.BlockBytes) }

// Run calls visit for each part of the source, with rows of the target that include all its matches. Each row of
// the target is in one call. Within a part, rows keep their order.
func (j *Join) Run(ctx context.Context, source Source, target Rows, visit func(*Index, Rows) error) error {
	return j.run(ctx, source, target, 0, visit)
}

func (j *Join) run(ctx context.Context, source Source, target Rows, depth uint64, visit func(*Index, Rows) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if source.weight() <= j.BlockBytes || source.Rows <= 2 {
		var block vec.Batch
		if err := blocks(source.Each, math.MaxInt64, func(b vec.Batch) error { block = b; return nil }); err != nil {
			return err
		}
		index, err := j.index(block)
		if err != nil {
			return err
		}
		return visit(index, target)
	}

	// A quarter more parts than needed, so that those a little above the mean still fit.
	count := min(maxParts, source.weight()*5/4/j.BlockBytes+1)
	s := &splitter{Join: j, files: spill.Files{Dir: j.Dir}, depth: depth}
	defer s.files.Close()
	sources, targets := make([]spill.Batches, count), make([]spill.Batches, count)
	if err := blocks(source.Each, j.BlockBytes, func(b vec.Batch) error { return s.splitSource(ctx, b, sources) }); err != nil {
		return err
	}
	if err := blocks(target, j.BlockBytes, func(b vec.Batch) error { return s.split(ctx, b, vec.AppendRows(nil, b.Rows), targets) }); err != nil {
		return err
	}
	s.encoder = spill.Encoder{}
	for i, part := range sources {
		if err := j.run(ctx, Source{part.Each, part.Rows, part.Bytes}, targets[i].Each, depth+1, visit); err != nil {
			return err
		}
	}
	return nil
}

// blocks concatenates batches until they have about so many bytes, and at least two rows.
func blocks(rows Rows, bytes int64, yield func(vec.Batch) error) error {
	var pending []vec.Batch
	var size Source
	flush := func() error {
		block := vec.ConcatBatches(pending)
		pending, size = nil, Source{}
		return yield(block)
	}
	err := rows(func(b vec.Batch) error {
		pending, size.Rows, size.Bytes = append(pending, b), size.Rows+int64(b.Rows), size.Bytes+b.Bytes()
		if size.weight() < bytes || size.Rows < 2 {
			return nil
		}
		return flush()
	})
	if err != nil || size.Rows == 0 {
		return err
	}
	return flush()
}

// splitter writes rows to parts. Each depth of splitting divides the keys in another way.
type splitter struct {
	*Join
	files   spill.Files
	encoder spill.Encoder
	depth   uint64
	// unmatchable counts the rows whose key equals no other.
	unmatchable int
}

// splitSource splits a block of the source. Hashing cannot divide the rows of one key, so a part that is
// still too large first loses the repeats within each block.
func (s *splitter) splitSource(ctx context.Context, b vec.Batch, parts []spill.Batches) error {
	if s.depth == 0 {
		return s.split(ctx, b, vec.AppendRows(nil, b.Rows), parts)
	}
	index, err := s.index(b)
	if err != nil {
		return err
	}
	return s.split(ctx, b, index.Unmatched(), parts)
}

func (s *splitter) split(ctx context.Context, b vec.Batch, rows []int32, parts []spill.Batches) error {
	hashes, unmatchable := predicate.HashKeys(b.Columns[:len(s.Keys)]), s.NullKeys(b)
	taken := make([][]int32, len(parts))
	for _, row := range rows {
		part, _ := bits.Mul64(predicate.Mix(predicate.Mix(hashes[row]+s.depth)), uint64(len(parts)))
		if unmatchable != nil && unmatchable[row] { // Such a row may go to any part.
			part = uint64(s.unmatchable % len(parts))
			s.unmatchable++
		}
		taken[part] = append(taken[part], row)
	}
	for part, rows := range taken {
		if len(rows) == 0 {
			continue
		}
		if err := parts[part].Add(&s.files, &s.encoder, b.Take(rows)); err != nil {
			return err
		}
	}
	return ctx.Err()
}
