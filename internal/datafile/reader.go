package datafile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform/cast"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
)

// maxGapBytes is the most that a read fetches and discards to save a second call.
const maxGapBytes = 32 << 10

// Reader reads one file. It is immutable, holds no descriptor, and is safe for concurrent use.
type Reader struct {
	store store.Store
	path  string
	index index
	// byID lists the positions of the index's fields in the order of their ids.
	byID []int32
	// head is the checksum of the bytes that only Verify reads.
	head string
	// extents is nil unless Merged made the reader. They are in file order.
	extents func() []*extent
}

// damaged describes a fault in one part of the file.
func (r *Reader) damaged(part any, problem string) error {
	return fault.Corrupt("data file %s is damaged: %v %s; restore the file from a backup", r.path, part, problem)
}

// groupName names a row group in errors.
type groupName int

func (g groupName) String() string { return fmt.Sprintf("row group %d", int(g)) }

// fetch reads bytes, and reports a missing or short file as corrupt. It does not wrap io.EOF, which a caller
// might take for the end of the rows.
func (r *Reader) fetch(ctx context.Context, part any, p []byte, offset int64) error {
	err := r.store.ReadAt(ctx, r.path, p, offset)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.Corrupt("data file %s is missing, so %v cannot be read; restore the file from a backup", r.path, part)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return r.damaged(part, "is cut short")
	}
	return err
}

// Open reads the file's index, in one read, and checks it against f.Footer.
func Open(ctx context.Context, st store.Store, f *snapshot.File) (_ *Reader, err error) {
	defer fault.Recover(&err)
	r := &Reader{store: st, path: f.Path()}
	if f.Footer.Bytes <= 0 || f.Footer.Bytes > f.Bytes {
		return nil, r.damaged("its footer", "has an impossible size in the manifest")
	}
	d := decoders.get()
	defer d.release()
	tail := reuse(&d.stored, int(f.Footer.Bytes))
	if err := r.fetch(ctx, "its footer", tail, f.Bytes-f.Footer.Bytes); err != nil {
		return nil, err
	}
	if checksum(tail) != f.Footer.Checksum {
		return nil, r.damaged("its footer", "fails its checksum")
	}
	if err := r.parseTail(tail, &d.data); err != nil {
		return nil, err
	}
	r.byID = make([]int32, len(r.index.fields))
	for i := range r.byID {
		r.byID[i] = int32(i)
	}
	slices.SortFunc(r.byID, func(a, b int32) int { return r.compareID(a, r.index.fields[b].ID) })
	return r, nil
}

func (r *Reader) compareID(position, id int32) int {
	return cmp.Compare(r.index.fields[position].ID, id)
}

// position returns the place in the file of the column with this id, if the file has it.
func (r *Reader) position(id int32) (int, bool) {
	// Until a table drops a column, ids count its columns from 1. A wide scan asks for each in each row group.
	if at := int(id) - 1; at >= 0 && at < len(r.index.fields) && r.index.fields[at].ID == id {
		return at, true
	}
	at, found := slices.BinarySearchFunc(r.byID, id, r.compareID)
	if !found {
		return 0, false
	}
	return int(r.byID[at]), true
}

// Groups returns the row groups. Callers must not change it.
func (r *Reader) Groups() []Group { return r.index.groups }

// request is one chunk to read, its column as it was written, and its place in the result.
type request struct {
	*chunk
	stored column.Field
	result int
}

// Options narrows a read, or makes it cheaper.
type Options struct {
	// Rows lists the rows that are wanted, or is nil for all.
	Rows []int32
	// Arena holds the arrays. It may be nil.
	Arena *vec.Arena
}

// count returns how many of a group's rows are wanted.
func (o Options) count(rows int) int {
	if o.Rows == nil {
		return rows
	}
	return len(o.Rows)
}

// Read returns the fields' arrays in one row group, by column id. Each has exactly its field's
// type: widened if the file's is narrower, and all null where the file lacks the column or a field of it.
func (r *Reader) Read(ctx context.Context, group int, fields []column.Field, options Options) ([]arrow.Array, error) {
	d := decoders.get()
	defer d.release()
	d.Options = options
	columns, err := r.read(ctx, d, group, fields)
	if err != nil {
		return nil, err
	}
	return vec.Columns{Columns: columns}.Plain(nil).Columns, nil
}

// ReadEncoded is Read for all rows, as narrow integers or dictionary codes where those are smaller. The arena may be nil.
func (r *Reader) ReadEncoded(ctx context.Context, group int, fields []column.Field, arena *vec.Arena) ([]vec.Column, error) {
	d := decoders.get()
	defer d.release()
	d.Arena, d.encoded = arena, true
	return r.read(ctx, d, group, fields)
}

func (r *Reader) read(ctx context.Context, d *decoder, group int, fields []column.Field) (_ []vec.Column, err error) {
	defer fault.Recover(&err)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	columns, requests := make([]vec.Column, len(fields)), make([]request, 0, len(fields))
	for i, field := range fields {
		column, found := r.position(field.ID)
		if !found {
			columns[i] = vec.ColumnOf(vec.Nulls(field.Type, d.count(int(r.index.groups[group].Rows))))
			continue
		}
		requests = append(requests, request{r.index.chunk(group, column), r.index.fields[column], i})
	}
	slices.SortFunc(requests, func(a, b request) int { return cmp.Compare(a.offset, b.offset) })
	if r.extents != nil {
		if requests, err = r.readMerged(ctx, d, group, requests, columns); err != nil {
			return nil, err
		}
	}
	for len(requests) > 0 {
		n := 1
		for n < len(requests) && requests[n].offset-requests[n-1].end() <= maxGapBytes {
			n++
		}
		if err := r.readNeighbours(ctx, d, group, requests[:n], columns); err != nil {
			return nil, err
		}
		requests = requests[n:]
	}
	for i, field := range fields {
		if at, found := r.position(field.ID); found && (field.Lineage != nil || r.index.fields[at].Lineage != nil) {
			columns[i] = vec.ColumnOf(field.Arrange(columns[i].Plain(d.Arena), r.index.fields[at].Lineage))
		}
		if stored := columns[i].Type; stored != field.Type && !arrow.TypeEqual(stored, field.Type) {
			widened, err := cast.Widen(columns[i].Plain(d.Arena), field.Type, field.Name)
			if err != nil {
				return nil, fmt.Errorf("data file %s holds column %q as %s, which cannot be read as %s", r.path, field.Name, stored, field.Type)
			}
			columns[i] = vec.ColumnOf(widened)
		}
		columns[i].Type = field.Type // The cache then compares types by pointer.
	}
	return columns, nil
}

// readNeighbours serves requests, which are in file order, with one read.
func (r *Reader) readNeighbours(ctx context.Context, d *decoder, group int, requests []request, columns []vec.Column) error {
	start := requests[0].offset
	fetched := reuse(&d.stored, int(requests[len(requests)-1].end()-start))
	if err := r.fetch(ctx, groupName(group), fetched, start); err != nil {
		return err
	}
	return r.decodeAll(ctx, d, group, requests, fetched, columns)
}

// decodeAll serves requests, which are in file order, from bytes that start with the first.
func (r *Reader) decodeAll(ctx context.Context, d *decoder, group int, requests []request, fetched []byte, columns []vec.Column) error {
	start := requests[0].offset
	for _, q := range requests {
		stored := fetched[q.offset-start : q.end()-start]
		if checksum(stored) != q.checksum {
			return r.damaged(groupName(group), "fails a checksum")
		}
		a, err := d.decode(ctx, q.chunk, stored, q.stored, r.index.groups[group].Stats)
		if err != nil {
			return fmt.Errorf("decoding %v of data file %s: %w", groupName(group), r.path, err)
		}
		columns[q.result] = a
	}
	return nil
}

// StoredBytes returns the size in the file of the fields' chunks in one row group.
func (r *Reader) StoredBytes(group int, fields []column.Field) int64 {
	var size int64
	for _, field := range fields {
		if column, found := r.position(field.ID); found {
			size += int64(r.index.chunk(group, column).size)
		}
	}
	return size
}

// MemoryBytes returns about how much memory r holds.
func (r *Reader) MemoryBytes() int64 {
	const fieldBytes = int(unsafe.Sizeof(column.Field{})) + 24 // With its place in byID, and a usual type.
	x := &r.index
	size := int64(int(unsafe.Sizeof(*r)) + len(r.path) + len(x.fields)*fieldBytes +
		len(x.groups)*int(unsafe.Sizeof(Group{})) + len(x.chunks)*int(unsafe.Sizeof(chunk{})))
	for _, group := range x.groups {
		size += group.Stats.MemoryBytes()
	}
	return size
}
