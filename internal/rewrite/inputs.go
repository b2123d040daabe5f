package rewrite

import (
	"cmp"
	"context"
	"iter"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/datafile"
	"flightd/internal/parallel"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// A loader returns a few rows, with their ids as a last column. The arena may be nil.
type loader func(ctx context.Context, arena *vec.Arena) (vec.Batch, error)

// A load is a loader with about the rows and bytes that it returns.
type load struct {
	rows, bytes int64
	get         loader
}

// An input is one of the bin's files.
type input struct {
	*snapshot.File
	firstID uint64
}

// liveBytes returns about the decoded size of the live rows.
func (in input) liveBytes() int64 {
	return int64(float64(in.PlainBytes) * float64(in.LiveRows()) / float64(in.Rows))
}

// An openInput is an input whose footer has been read.
type openInput struct {
	input
	reader *datafile.Reader
}

// open yields the inputs in order, and reads their footers ahead.
func (rw *rewriter) open(inputs []input) iter.Seq2[openInput, error] {
	ahead := 1
	if rw.env.Store.Remote() {
		ahead = footerReads
	}
	return parallel.InOrder(parallel.Inputs(inputs), ahead, func(in input) (openInput, error) {
		reader, err := datafile.Open(rw.lifetime, rw.env.Store, in.File)
		return openInput{in, reader}, err
	})
}

// load returns the load of one of the input's row groups.
func (in input) load(get loader) load {
	return load{in.Rows / int64(in.Groups), in.PlainBytes / int64(in.Groups), get}
}

// groups yields a load for each row group of the inputs. A file is opened by the first of its
// loads to run, and forgotten after the last.
func (rw *rewriter) groups(inputs []input, what reading) iter.Seq[load] {
	if rw.env.Store.Remote() {
		return rw.fetchedGroups(inputs, what)
	}
	return func(yield func(load) bool) {
		for _, in := range inputs {
			open := rw.opener(in)
			for group := range in.Groups {
				get := func(ctx context.Context, arena *vec.Arena) (vec.Batch, error) {
					reader, err := open(ctx)
					if err != nil {
						return vec.Batch{}, err
					}
					return in.read(ctx, arena, reader, group, what)
				}
				if !yield(in.load(get)) {
					return
				}
			}
		}
	}
}

func (rw *rewriter) opener(in input) func(context.Context) (*datafile.Reader, error) {
	var (
		once   sync.Once
		reader *datafile.Reader
		err    error
	)
	return func(ctx context.Context) (*datafile.Reader, error) {
		once.Do(func() { reader, err = datafile.Open(ctx, rw.env.Store, in.File) })
		return reader, err
	}
}

// A reading says which columns to read, and the form of each. Without forms, they are plain.
type reading struct {
	fields []column.Field
	forms  forms
}

// read returns some rows of a row group, or all if rows is nil.
func (what reading) read(ctx context.Context, arena *vec.Arena, reader *datafile.Reader, group int, rows []int32) ([]arrow.Array, error) {
	if what.forms == nil {
		return reader.Read(ctx, group, what.fields, datafile.Options{Rows: rows, Arena: arena})
	}
	whole := arena
	if rows != nil { // Deleted rows must not stay in the arena.
		whole = vec.GetArena()
		defer whole.Release()
	}
	columns, err := reader.ReadEncoded(ctx, group, what.fields, whole)
	arrays := make([]arrow.Array, len(columns), len(columns)+1)
	for i, c := range columns {
		if arrays[i] = what.forms[i].encode(whole, c); rows != nil {
			arrays[i] = vec.TakeIn(arena, arrays[i], rows)
		}
	}
	return arrays, err
}

// read returns a row group's live rows.
func (in input) read(ctx context.Context, arena *vec.Arena, reader *datafile.Reader, group int, what reading) (vec.Batch, error) {
	g := reader.Groups()[group]
	live := in.liveRows(g)
	if live != nil && len(live) == 0 {
		return vec.Batch{}, nil
	}
	columns, err := what.read(ctx, arena, reader, group, live)
	if err != nil {
		return vec.Batch{}, err
	}
	ids, first := vec.Alloc[uint64](arena, cmp.Or(len(live), int(g.Rows))), in.firstID+uint64(g.FirstRow)
	for i := range ids {
		ids[i] = first + uint64(i)
	}
	for i, row := range live {
		ids[i] = first + uint64(row)
	}
	return vec.Batch{Rows: len(ids), Columns: append(columns, vec.NewFixed(arrow.PrimitiveTypes.Uint64, nil, ids))}, nil
}

// liveRows returns the rows of a group that are not deleted, or nil if none is.
func (in input) liveRows(g datafile.Group) []int32 {
	if in.liveCount(g) == g.Rows {
		return nil
	}
	return in.LiveIn(g.FirstRow, 0, g.Rows)
}

func (in input) liveCount(g datafile.Group) int64 {
	return g.Rows - in.DeletedIn(g.FirstRow, g.FirstRow+g.Rows)
}

func idsOf(b vec.Batch) []uint64 { return vec.Values[uint64](b.Columns[len(b.Columns)-1].Data()) }

// readBatches runs loads on some workers. It calls do with the rows of one load, or of several
// that weigh up to batchBytes together. Which loads go together does not depend on timing.
func (rw *rewriter) readBatches(ctx context.Context, workers int, loads iter.Seq[load], forms forms, do func(*workspace, []vec.Batch) error) error {
	tasks := func(yield func([]load) bool) {
		var task []load
		var bytes int64
		for l := range loads {
			if len(task) > 0 && bytes+weight(l.rows, l.bytes) > rw.batchBytes {
				if !yield(task) {
					return
				}
				task, bytes = nil, 0
			}
			task, bytes = append(task, l), bytes+weight(l.rows, l.bytes)
		}
		yield(task)
	}
	return parallel.Each(ctx, workers, tasks, func(ctx context.Context, task []load) error {
		return rw.inWorkspace(2*rw.batchBytes, func(space *workspace) error { return rw.readTask(ctx, space, task, forms, do) })
	})
}

func (rw *rewriter) readTask(ctx context.Context, space *workspace, task []load, forms forms, do func(*workspace, []vec.Batch) error) error {
	var batches []vec.Batch
	var bytes int64
	for i, l := range task {
		b, err := l.get(ctx, &space.rows)
		if err != nil {
			return err
		}
		if b.Rows > 0 {
			batches, bytes = append(batches, b), bytes+weight(int64(b.Rows), forms.plainBytes(b)+int64(len(b.Columns))*arrayOverhead)
		}
		// A load's size is the mean of its file's row groups, so the real ones may be far larger.
		if len(batches) > 0 && (bytes >= 2*rw.batchBytes || i == len(task)-1) {
			if err := do(space, batches); err != nil {
				return err
			}
			batches, bytes = nil, 0
			space.rows.Reset()
		}
	}
	return ctx.Err()
}

// mapLoads changes what each load returns, where that has rows.
func mapLoads(loads iter.Seq[load], change func(vec.Batch) vec.Batch) iter.Seq[load] {
	return func(yield func(load) bool) {
		for l := range loads {
			get := func(ctx context.Context, arena *vec.Arena) (vec.Batch, error) {
				b, err := l.get(ctx, arena)
				if err != nil || b.Rows == 0 {
					return b, err
				}
				return change(b), nil
			}
			if !yield(load{l.rows, l.bytes, get}) {
				return
			}
		}
	}
}
