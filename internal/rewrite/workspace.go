package rewrite

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/spill"
	"flightd/internal/vec"
)

// A workspace is the memory that one worker reuses for each batch or part.
type workspace struct {
	// column is for one column at a time, so it stays in the core's cache.
	rows, column vec.Arena
	scatterer    spill.Scatterer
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

// eachColumn joins the batches' arrays one column at a time, which streams the column into the cache before
// its rows are picked at random. The column is in w.column, which is reset after use.
func (w *workspace) eachColumn(forms forms, batches []vec.Batch, use func(column int, joined vec.Column)) {
	chunks := make([]arrow.Array, len(batches))
	for column, f := range forms {
		for i, b := range batches {
			chunks[i] = b.Columns[column]
		}
		if slices.ContainsFunc(chunks, func(a arrow.Array) bool { return a.DataType().ID() != chunks[0].DataType().ID() }) {
			for i, chunk := range chunks {
				chunks[i] = f.column(chunk).Plain(&w.column)
			}
		}
		use(column, f.column(vec.ConcatIn(&w.column, chunks)))
		w.column.Reset()
	}
}

// gather makes a plain batch of each list of rows, which are numbered through all the batches.
func (w *workspace) gather(forms forms, batches []vec.Batch, lists [][]int32) []vec.Batch {
	gathered := make([]vec.Batch, len(lists))
	for i, rows := range lists {
		gathered[i] = vec.Batch{Rows: len(rows), Columns: make([]arrow.Array, len(forms))}
	}
	w.eachColumn(forms, batches, func(column int, joined vec.Column) {
		for i, b := range gathered {
			b.Columns[column] = joined.TakePlain(&w.rows, lists[i])
		}
	})
	return gathered
}

// scatter adds a piece to each part that has rows. The batches fit in the CPU's cache, and so does a
// part when it is laid out. Reordering in these two steps avoids random access across the whole bin.
func (w *workspace) scatter(forms forms, batches []vec.Batch, rows [][]int32, to *spill.Buffer) {
	pieces, runs := make([]spill.Piece, len(rows)), make([][]byte, len(rows))
	for part := range rows {
		pieces[part].Rows, runs[part] = int64(len(rows[part])), vec.Raw(rows[part])
	}
	all := vec.View[int32](w.rows.Join(runs...))
	if len(all) == 0 {
		return
	}
	w.scatterer.Expect(int(sum(batches, vec.Batch.Bytes)))
	w.eachColumn(forms, batches, func(column int, joined vec.Column) {
		routed, from := joined.Take(&w.column, all), 0
		w.scatterer.Add(routed.Values, pieces)
		for part := range pieces {
			end := from + len(rows[part])
			if pieces[part].Bytes += plainBytes(routed, from, end); column == len(forms)-1 && end > from {
				pieces[part].FirstID = vec.Values[uint64](routed.Values.Data())[from]
			}
			from = end
		}
	})
	w.scatterer.Flush(pieces, to)
}
