package ingest

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/budget"
	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/scan"
)

const (
	// fileBytes is how many decoded bytes of an upload make a file. With partitions more are
	// gathered first, since they split into many files.
	fileBytes        = 32 << 20
	firstFileBytes   = 3 << 20
	partitionedBytes = 512 << 20
	// arrayBytes is what an array costs beside its buffers, which counts for tiny batches.
	arrayBytes = 256
	// syncingFiles is how many small files are written at once. They mostly wait for the disk.
	syncingFiles = 16
	// quietFlush is how long a client may be silent before its rows are written to free memory.
	quietFlush = 5 * time.Second
	// contendedFlush takes its place while others wait for memory.
	contendedFlush = 50 * time.Millisecond
)

// rows is a batch, which may hold the new copies of updated rows.
type rows struct {
	vec.Batch
	updated bool
}

// fileWriter writes a stream of plain batches as data files.
type fileWriter struct {
	Env
	ctx     context.Context
	table   snapshot.TableID
	columns []snapshot.Column
	// partitionBy holds positions in columns, or -1 for a column that the stream leaves null.
	partitionBy []int
	memory      *budget.Reservation
	writers     *errgroup.Group
	quiet       *time.Timer

	mu            sync.Mutex
	buffered      []rows
	bufferedBytes int64
	flushedBytes  int64
	// releases give back the memory that buffered holds.
	releases []func()
	added    time.Time
	writing  sync.WaitGroup

	filesMu sync.Mutex
	files   []*snapshot.File
	updated scan.Matches
}

// writeFiles writes the batches that feed adds, and returns their files once those are durable, with the
// positions of the updated rows.
func writeFiles(ctx context.Context, env Env, table snapshot.TableID, columns []snapshot.Column, partitionBy []int32,
	feed func(add func(rows) error) error,
) (files []*snapshot.File, updated scan.Matches, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &fileWriter{Env: env, table: table, columns: columns, memory: env.Memory.Calls.Reserve(ctx, budget.Uploads), updated: scan.Matches{}}
	for _, id := range partitionBy {
		s.partitionBy = append(s.partitionBy, slices.IndexFunc(columns, func(c snapshot.Column) bool { return c.ID == id }))
	}
	s.writers, s.ctx = errgroup.WithContext(ctx)
	// Twice the cores, since a writer that waits for its sync leaves one free.
	s.writers.SetLimit(store.Parallelism(s.Store, 2*runtime.GOMAXPROCS(0)))
	s.quiet = time.AfterFunc(quietFlush, s.flushIfQuiet)

	if err = s.take(feed); err != nil {
		cancel()
	}
	s.quiet.Stop()
	if failure := s.writeRest(); err == nil && failure != nil {
		err = failure
		cancel()
	}
	// A writer's failure cancels the feed, and a feed's the writers. The cause is the other error.
	if failure := s.writers.Wait(); err == nil || errors.Is(err, context.Canceled) && failure != nil {
		err = failure
	}
	if err != nil || len(s.files) == 0 {
		return nil, nil, err
	}
	slices.SortFunc(s.files, func(a, b *snapshot.File) int { return cmp.Compare(a.ID, b.ID) })
	return s.files, s.updated, s.Store.SyncDir(ctx, table.Dir())
}

func (s *fileWriter) take(feed func(add func(rows) error) error) (err error) {
	defer fault.Recover(&err)
	return feed(s.add)
}

// add reserves a batch whole, since any piece of it keeps all of it in memory.
func (s *fileWriter) add(b rows) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	pool := s.Memory.Calls
	limit := min(fileBytes, pool.Size()/8)
	if len(s.partitionBy) > 0 {
		limit = min(partitionedBytes, pool.Size()/4)
	}
	overhead := int64(len(b.Columns)) * arrayBytes
	bytes := b.Bytes() + overhead
	reserved := min(bytes, pool.Size()/2)
	if !s.memory.TryGrow(reserved) {
		// A few rows are not worth a file, unless another upload waits for their memory.
		if s.memory.Held() >= limit || pool.ContendedFor(budget.Uploads) {
			s.flush()
			s.writing.Wait()
		}
		if err := s.memory.Grow(s.ctx, reserved); err != nil {
			return err
		}
	}
	var holders atomic.Int32
	release := func() {
		if holders.Add(-1) == 0 {
			s.memory.Adjust(-reserved)
		}
	}
	holders.Add(1)
	defer release()
	for piece := range b.Split(datafile.GroupRows, min(datafile.GroupBytes, limit)) {
		holders.Add(1)
		s.buffered, s.releases = append(s.buffered, rows{piece, b.updated}), append(s.releases, release)
		if s.bufferedBytes += piece.Bytes() + overhead; s.bufferedBytes >= s.ramp(limit) {
			s.flush()
		}
	}
	if reserved < bytes {
		// The rest is covered by the caller's memory, and only until this returns.
		s.flush()
		s.writing.Wait()
	}
	s.added = time.Now()
	s.quiet.Reset(contendedFlush)
	return s.ctx.Err()
}

func (s *fileWriter) flushIfQuiet() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.added) >= quietFlush || s.Memory.Calls.Contended() {
		s.flush()
	} else if len(s.buffered) > 0 {
		s.quiet.Reset(contendedFlush)
	}
}

// ramp makes an upload's first files smaller, so that a short one is also written on every core,
// and while it still arrives. On a remote store, the extra requests would cost more than that saves.
func (s *fileWriter) ramp(limit int64) int64 {
	if len(s.partitionBy) > 0 || s.Store.Remote() {
		return limit
	}
	return min(limit, max(firstFileBytes, s.flushedBytes/2))
}

// writeRest writes what is still buffered, on the caller's goroutine. For a small upload that is all of it, and a new
// goroutine would have to be woken and grow its stack.
func (s *fileWriter) writeRest() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.buffered) == 0 {
		return nil
	}
	return s.takeBuffer()()
}

// flush hands the buffer to a writer.
func (s *fileWriter) flush() {
	if len(s.buffered) > 0 {
		s.writers.Go(s.takeBuffer())
	}
}

// takeBuffer empties the buffer, and returns the function that writes its rows and releases their memory.
func (s *fileWriter) takeBuffer() func() error {
	batches, releases := s.buffered, s.releases
	s.flushedBytes += s.bufferedBytes
	s.buffered, s.bufferedBytes, s.releases = nil, 0, nil
	// The id is drawn here, so that scans return an unclustered table in the order it was sent.
	id, idErr := s.NewFile(s.ctx, s.table)
	s.writing.Add(1)
	return func() (err error) {
		defer s.writing.Done()
		for _, release := range releases {
			defer release()
		}
		defer fault.Recover(&err)
		switch {
		case idErr != nil:
			return idErr
		case len(s.partitionBy) > 0:
			return s.writePartitions(batches)
		}
		return s.writeWhole(id, batches)
	}
}

func (s *fileWriter) writeWhole(id snapshot.FileID, batches []rows) error {
	plain, updated, first := make([]vec.Batch, len(batches)), roaring.New(), uint64(0)
	for i, b := range batches {
		if b.updated {
			updated.AddRange(first, first+uint64(b.Rows))
		}
		plain[i], first = b.Batch, first+uint64(b.Rows)
	}
	return s.writeFile(id, "", updated, slices.Values(plain))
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
			return s.writeFile(id, key, updated, func(yield func(vec.Batch) bool) {
				for refs := range slices.Chunk(*partitions[key], datafile.GroupRows) {
					b := vec.Batch{Rows: len(refs)}
					for _, g := range gatherers {
						b.Columns = append(b.Columns, g.Gather(refs))
					}
					if !yield(b) {
						return
					}
				}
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

func (s *fileWriter) writeFile(id snapshot.FileID, partition value.Key, updated *roaring.Bitmap, batches iter.Seq[vec.Batch]) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	w, err := datafile.Create(s.ctx, s.Store, s.table, id, s.columns)
	if err != nil {
		return err
	}
	defer w.Abort()
	w.MemoryBytes = s.Memory.Total()
	groups := vec.Packer{MaxRows: datafile.GroupRows, MaxBytes: datafile.GroupBytes, Emit: w.WriteGroup}
	for b := range batches {
		if err := groups.Add(b); err != nil {
			return err
		}
	}
	if err := groups.Flush(); err != nil {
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
