package ingest

import "flightd/internal/vec"

// rows is a batch, which may hold the new copies of updated rows.
type rows struct {
	vec.Batch
	updated bool
	// release gives back the batch's memory. No array of it may be used afterwards.
	release func()
}

// rowQueue passes the rows of one flush to their writer, which may start before the last of them has come.
type rowQueue struct {
	// sent has room for an offer and for the last rows, so the sender never waits.
	sent chan []rows

	// The writer has taken these batches and not released them. It has seen the first few, which have seenRows rows.
	taken          []rows
	seen, seenRows int
}

func newRowQueue() *rowQueue { return &rowQueue{sent: make(chan []rows, 2)} }

// offer reports whether it sent the batches, which it does unless earlier ones still wait.
func (q *rowQueue) offer(batches []rows) bool {
	if len(q.sent) > 0 {
		return false
	}
	q.sent <- batches
	return true
}

// end sends the last batches.
func (q *rowQueue) end(batches []rows) {
	q.sent <- batches
	close(q.sent)
}

// all yields each batch as it comes.
func (q *rowQueue) all(yield func(rows) bool) {
	for batches := range q.sent {
		q.taken = append(q.taken, batches...)
		clear(batches)
		for q.seen < len(q.taken) {
			b := q.taken[q.seen]
			q.seen, q.seenRows = q.seen+1, q.seenRows+b.Rows
			if !yield(b) {
				return
			}
		}
	}
}

// releaseAllBut releases the batches that have been yielded, except those that hold the last count rows.
func (q *rowQueue) releaseAllBut(count int) {
	for q.seen > 0 && q.seenRows-q.taken[0].Rows >= count {
		b := q.taken[0]
		q.taken[0] = rows{}
		q.taken, q.seen, q.seenRows = q.taken[1:], q.seen-1, q.seenRows-b.Rows
		b.release()
	}
}

// discard releases every batch, and returns once the queue has ended.
func (q *rowQueue) discard() {
	for batches, more := q.taken, true; more; batches, more = <-q.sent {
		for _, b := range batches {
			b.release()
		}
		clear(batches)
	}
}
