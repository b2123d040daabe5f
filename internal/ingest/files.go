package ingest

import (
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// writeWhole writes the rows of a queue as one file, and releases each batch as soon as it is written.
func (s *fileWriter) writeWhole(id snapshot.FileID, queue *rowQueue) error {
	updated, first := roaring.New(), uint64(0)
	return s.writeFile(id, "", updated, func(groups *vec.Packer) error {
		for b := range queue.all {
			if b.updated {
				updated.AddRange(first, first+uint64(b.Rows))
			}
			first += uint64(b.Rows)
			if err := groups.Add(b.Batch); err != nil {
				return err
			}
			queue.releaseAllBut(groups.Pending())
		}
		if err := groups.Flush(); err != nil {
			return err
		}
		queue.releaseAllBut(0)
		return nil
	})
}

func (s *fileWriter) writePartitions(batches []rows) error {
	partitions := s.partition(batches)
	gatherers := make([]*vec.Gatherer, len(s.columns))
	for i := range gatherers {
		chunks := make([]arrow.Array, len(batches))
		for chunk, b := range batches {
			chunks[chunk] = b.Columns[i]
		}
		gatherers[i] = vec.NewGatherer(chunks)
	}
	var group errgroup.Group
	group.SetLimit(syncingFiles)
	for _, key := range slices.Sorted(maps.Keys(partitions)) {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			id, err := s.NewFile(s.ctx, s.table)
			if err != nil {
				return err
			}
			updated := roaring.New()
			for row, ref := range *partitions[key] {
				if batches[ref.Chunk].updated {
					updated.AddInt(row)
				}
			}
			return s.writeFile(id, key, updated, func(groups *vec.Packer) error {
				for refs := range slices.Chunk(*partitions[key], datafile.GroupRows) {
					b := vec.Batch{Rows: len(refs)}
					for _, g := range gatherers {
						b.Columns = append(b.Columns, g.Gather(refs))
					}
					if err := groups.Add(b); err != nil {
						return err
					}
				}
				return groups.Flush()
			})
		})
	}
	return group.Wait()
}

// partition returns the rows of each value of the partition columns.
func (s *fileWriter) partition(batches []rows) map[value.Key]*[]vec.Ref {
	partitions := map[value.Key]*[]vec.Ref{}
	values := make([]arrow.Array, len(s.partitionBy))
	var key []byte
	for chunk, b := range batches {
		for i, at := range s.partitionBy {
			if at < 0 {
				values[i] = vec.Nulls(arrow.PrimitiveTypes.Int8, b.Rows) // Nulls of all types have one key.
			} else {
				values[i] = b.Columns[at]
			}
		}
		for row := range b.Rows {
			key = value.AppendKey(key[:0], values, row)
			refs := partitions[value.Key(key)]
			if refs == nil {
				refs = new([]vec.Ref)
				partitions[value.Key(key)] = refs
			}
			*refs = append(*refs, vec.Ref{Chunk: int32(chunk), Row: int32(row)})
		}
	}
	return partitions
}

// writeFile writes the row groups that fill packs and flushes. It reads updated only after that.
func (s *fileWriter) writeFile(id snapshot.FileID, partition value.Key, updated *roaring.Bitmap, fill func(*vec.Packer) error) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	w, err := datafile.Create(s.ctx, s.Store, s.table, id, s.columns)
	if err != nil {
		return err
	}
	defer w.Abort()
	w.MemoryBytes = s.Memory.Total()
	if err := fill(&vec.Packer{MaxRows: datafile.GroupRows, MaxBytes: datafile.GroupBytes, Emit: w.WriteGroup}); err != nil {
		return err
	}
	file, err := w.Finish()
	if err != nil {
		return err
	}
	file.Partition = partition
	s.filesMu.Lock()
	defer s.filesMu.Unlock()
	s.files = append(s.files, file)
	if updated.RunOptimize(); !updated.IsEmpty() {
		s.updated[id] = updated
	}
	return nil
}
