package rewrite

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/spill"
	"flightd/internal/vec"
)

// A workspace is the memory that one worker reuses for each batch or part.
type workspace struct {
	rows, column vec.Arena
	encoder      spill.Encoder
}

// inWorkspace waits for one of the rewriter's workspaces. Arrays allocated in it are invalid once use
// returns. bytes is about what it will hold: the rows as read, their codes, and the reordered rows.
func (rw *rewriter) inWorkspace(bytes int64, use func(*workspace) error) error {
	space := <-rw.workspaces
	defer func() {
		space.rows.Reset()
		rw.workspaces <- space
	}()
	space.rows.Expect(int(bytes))
	return use(space)
}

// gather makes a batch of each list of rows, which are numbered through all the batches. It joins
// one column at a time, which streams it into the cache before its rows are picked at random.
func (w *workspace) gather(batches []vec.Batch, lists [][]int32) []vec.Batch {
	gathered := make([]vec.Batch, len(lists))
	for i, rows := range lists {
		gathered[i] = vec.Batch{Rows: len(rows), Columns: make([]arrow.Array, len(batches[0].Columns))}
	}
	chunks := make([]arrow.Array, len(batches))
	for column := range batches[0].Columns {
		for i, b := range batches {
			chunks[i] = b.Columns[column]
		}
		joined := chunks[0]
		if len(chunks) > 1 {
			joined = vec.ConcatIn(&w.column, chunks)
		}
		for i, b := range gathered {
			b.Columns[column] = vec.TakeIn(&w.rows, joined, lists[i])
		}
		w.column.Reset()
	}
	return gathered
}
