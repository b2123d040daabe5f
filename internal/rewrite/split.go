package rewrite

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/spill"
	"flightd/internal/vec"
	"flightd/layout/order"
)

const (
	// A split makes at most maxParts parts, and so few that a batch sends each about minPieceRows.
	minPieceRows = 128
	maxParts     = 1024
	// That minimum spreads the overhead of a piece, which long rows repay sooner. So a row that is
	// longer than usualRowBytes, plus usualValueBytes a column, counts as several. At 128 bytes
	// a column, small pieces cost about as much as splitting the parts a second time.
	usualRowBytes   = 512
	usualValueBytes = 1
	// Spilling bypasses the page cache for a source over cachedSourceBytes and over cachedBuffers times
	// the buffer: its rows would evict the tables' files, and be evicted before they are read. Uncached
	// reads must be long, so the buffer must also hold longReadBytes of each part.
	cachedSourceBytes = 2 << 30
	cachedBuffers     = 8
	longReadBytes     = 256 << 10
)

// A source is some rows that can be read more than once.
type source struct {
	rows, bytes int64
	// largestPiece is the greatest weight that must be decoded at once, or 0 if that is unknown.
	largestPiece int64
	// whole yields every column, and points just the keys. Both end in the ids.
	whole, points iter.Seq[load]
}

func (s source) weight() int64 { return weight(s.rows, s.bytes) }

// fanOut returns how many parts a batch of the source can be cut into, with pieces worth their cost.
func (s source) fanOut(batchBytes int64, columns int) int64 {
	return batchBytes / min(s.weight()/s.rows, int64(usualRowBytes+usualValueBytes*columns)) / minPieceRows
}

// A part is the rows of some neighbouring cells, and the number of files that they are to make.
type part struct {
	*spill.Part
	files int
}

func (p part) weight() int64 { return weight(p.Rows, p.Bytes) }

// split sends each row of a source to its part, but drops those of the unwanted parts. It then calls
// use with the parts.
func (c *clustering) split(ctx context.Context, workers int, from source, router *order.Router, unwanted []int, use func([]part) error) error {
	to := spill.NewBuffer(c.env.TempDir, &c.bufferBytes, len(router.Cells))
	defer to.Close()
	room := c.bufferBytes.Load()
	to.Direct = from.bytes > max(cachedSourceBytes, cachedBuffers*room) && room/int64(len(to.Parts)) >= longReadBytes
	err := c.readBatches(ctx, workers, from.whole, c.forms, func(space *workspace, batches []vec.Batch) error {
		rows := router.Route(&space.rows, c.points(batches...))
		for _, part := range unwanted {
			rows[part] = nil
		}
		space.scatter(c.forms, batches, rows, to)
		return to.MakeRoom()
	})
	if c.bufferBytes.Add(-c.lentBytes.Swap(0)); err == nil {
		err = to.MakeRoom()
	}
	if err != nil {
		return err
	}
	parts := make([]part, len(to.Parts))
	for i, p := range to.Parts {
		parts[i] = part{p, router.Cells[i]}
	}
	return use(parts)
}

// sourceOf returns a part's rows. If they fit in memory they come in one load, which needs no joining.
// Loads stay within a batch, or pieces would grow each time that a part is split again.
func (c *clustering) sourceOf(pieces []spill.Piece) (s source) {
	for _, p := range pieces {
		s.rows, s.bytes, s.largestPiece = s.rows+p.Rows, s.bytes+p.Bytes, max(s.largestPiece, weight(p.Rows, p.Bytes))
	}
	limit := c.partBytes
	if s.weight() > limit {
		limit = c.batchBytes
	}
	s.whole = func(yield func(load) bool) {
		for rest := pieces; len(rest) > 0; {
			var l load
			n := 0
			for ; n < len(rest) && (n == 0 || weight(l.rows+rest[n].Rows, l.bytes+rest[n].Bytes) <= limit && sameForm(rest[0], rest[n])); n++ {
				l.rows, l.bytes = l.rows+rest[n].Rows, l.bytes+rest[n].Bytes
			}
			own := rest[:n]
			l.get = func(_ context.Context, arena *vec.Arena) (vec.Batch, error) {
				return spill.Read(arena, own[0].Types, own)
			}
			if rest = rest[n:]; !yield(l) {
				return
			}
		}
	}
	s.points = mapLoads(s.whole, func(b vec.Batch) vec.Batch { return c.points(b)[0] })
	return s
}

// sameForm reports whether two pieces have each column in the same form.
func sameForm(a, b spill.Piece) bool {
	return slices.EqualFunc(a.Types, b.Types, func(a, b arrow.DataType) bool { return a == b || a.ID() == b.ID() })
}
