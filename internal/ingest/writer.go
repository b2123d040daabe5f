package ingest

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"flightd/internal/budget"
	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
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

	mu sync.Mutex
	// queue, if set, leads to the writer of the next flush, which has started early. buffered is what it has not been sent.
	queue    *rowQueue
	buffered []rows
	// bufferedBytes counts all rows since the last flush.
	bufferedBytes int64
	flushedBytes  int64
	added         time.Time
	writing       sync.WaitGroup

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
			b.release()
			s.memory.Adjust(-reserved)
		}
	}
	holders.Add(1)
	defer release()
	for piece := range b.Split(datafile.GroupRows, min(datafile.GroupBytes, limit)) {
		holders.Add(1)
		s.buffered = append(s.buffered, rows{piece, b.updated, release})
		if s.bufferedBytes += piece.Bytes() + overhead; s.bufferedBytes >= s.ramp(limit) {
			s.flush()
		}
	}
	if reserved < bytes {
		// The rest is covered by the caller's memory, and only until this returns.
		s.flush()
		s.writing.Wait()
	}
	s.writeEarly()
	s.added = time.Now()
	s.quiet.Reset(contendedFlush)
	return s.ctx.Err()
}

func (s *fileWriter) flushIfQuiet() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.added) >= quietFlush || s.Memory.Calls.Contended() {
		s.flush()
	} else if s.bufferedBytes > 0 {
		s.quiet.Reset(contendedFlush)
	}
}

// gathers reports whether rows wait until a full buffer of them has come.
func (s *fileWriter) gathers() bool { return len(s.partitionBy) > 0 || s.Store.Remote() }

// ramp makes an upload's first files smaller, so that a short one is also written on every core,
// and while it still arrives. On a remote store, the extra requests would cost more than that saves.
func (s *fileWriter) ramp(limit int64) int64 {
	if s.gathers() {
		return limit
	}
	return min(limit, max(firstFileBytes, s.flushedBytes/2))
}

// writeEarly has a long upload's rows written as they come. They are then still in the processor's cache, and few
// buffers serve all its messages. A writer that falls behind is joined by that of the next file.
func (s *fileWriter) writeEarly() {
	if s.flushedBytes > 0 && len(s.buffered) > 0 && !s.gathers() && s.writer().offer(s.buffered) {
		s.buffered = nil
	}
}

// writeRest is the last flush. Rows that have no writer yet are written on the caller's goroutine. For a small upload
// that is all of them, and a new goroutine would have to be woken and grow its stack.
func (s *fileWriter) writeRest() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	write := func() error { return nil }
	if s.queue == nil && s.bufferedBytes > 0 {
		write = s.openQueue()
	}
	s.flush()
	return write()
}

// flush hands the last rows of a buffer to their writer.
func (s *fileWriter) flush() {
	if s.bufferedBytes > 0 {
		s.writer().end(s.buffered)
		s.flushedBytes += s.bufferedBytes
		s.queue, s.buffered, s.bufferedBytes = nil, nil, 0
	}
}

// writer returns the queue of the next flush's writer, and starts that if need be.
func (s *fileWriter) writer() *rowQueue {
	if s.queue == nil {
		s.writers.Go(s.openQueue())
	}
	return s.queue
}

// openQueue sets queue, and returns the function that writes its rows and releases their memory.
func (s *fileWriter) openQueue() func() error {
	// The id is drawn here, so that scans return an unclustered table in the order it was sent.
	id, idErr := s.NewFile(s.ctx, s.table)
	queue := newRowQueue()
	s.queue = queue
	s.writing.Add(1)
	return func() (err error) {
		defer s.writing.Done()
		defer queue.discard()
		defer fault.Recover(&err)
		switch {
		case idErr != nil:
			return idErr
		case len(s.partitionBy) > 0:
			return s.writePartitions(slices.Collect(queue.all))
		}
		return s.writeWhole(id, queue)
	}
}
