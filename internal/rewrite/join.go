package rewrite

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/parallel"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/layout"
)

const (
	// footerReads is how many footers are fetched at once.
	footerReads = 16
	// mapBufferBytes is one read of a stored map, and the most of a joined one that stays in memory.
	mapBufferBytes = 4 << 20
)

// CheckReport decodes a task's report, and checks it against the ids that the task was given and
// against the files' footers. It reads no rows.
func CheckReport(ctx context.Context, st store.Store, bin layout.Bin, issued map[snapshot.FileID]bool, encoded []byte) (*Report, error) {
	var r Report
	if err := decode("report", encoded, &r); err != nil {
		return nil, err
	}
	unused, like := maps.Clone(issued), bin.Files[0]
	for _, f := range r.Files {
		if f == nil || !unused[f.ID] || f.Table != like.Table {
			return nil, fault.Invalid("the report names a file that its attempt was not given")
		}
		if f.Rows <= 0 || f.Deleted != nil || f.Partition != like.Partition || !sameLayout(f.Cluster, bin.Cluster) {
			return nil, fault.Invalid("the report's file %s does not follow the plan", f.Path())
		}
		delete(unused, f.ID)
	}
	if !unused[r.Map.ID] {
		return nil, fault.Invalid("the report names a map of rows that its attempt was not given")
	}
	return &r, parallel.Each(ctx, footerReads, slices.Values(r.Files), func(ctx context.Context, f *snapshot.File) error {
		err := datafile.VerifyFooter(ctx, st, f)
		if errors.Is(err, fault.ErrCorrupt) { // No data is lost: the inputs are still there.
			return fault.Invalid("file %s is not as its task reports; the executors must write to the server's own store", f.Path())
		}
		return err
	})
}

// sameLayout reports whether a new file's Cluster fits its bin's. A bin without one only
// copies files, which keep their own.
func sameLayout(got, planned *snapshot.Cluster) bool {
	return planned == nil || got != nil && got.Run == planned.Run && got.Layout == planned.Layout && slices.Equal(got.Keys, planned.Keys)
}

// Join combines the reports of all of a bin's shards, and checks that they hold each live row once.
// The result fetches their row maps, under ctx, only if Carry has deleted rows to map.
func Join(ctx context.Context, env Env, bin layout.Bin, reports []*Report) (*Result, error) {
	r := newResult(bin.Files, env.TempDir, mapBufferBytes)
	var rows int64
	var digest uint64
	for _, report := range reports {
		r.Files, digest = append(r.Files, report.Files...), digest+report.Digest
		for _, f := range report.Files {
			rows += f.Rows
		}
	}
	if rows != bin.Rows() || digest != r.liveDigest() {
		return nil, fault.Invalid("the tasks wrote %d rows that are not the %d that they read, so nothing was changed; "+
			"give all executors one build of flightd", rows, bin.Rows())
	}
	slices.SortFunc(r.Files, func(a, b *snapshot.File) int { return cmp.Compare(a.ID, b.ID) })
	r.fetchOrigins = sync.OnceValue(func() error {
		for _, report := range reports {
			if err := r.fetch(storedFile{ctx, env.Store, bin.Files[0].Table.Path(report.Map.ID)}, report.Map); err != nil {
				return err
			}
		}
		return nil
	})
	return r, nil
}

func (r *Result) liveDigest() (digest uint64) {
	for _, in := range r.inputs {
		for row := range uint64(in.Rows) {
			digest += hashID(in.firstID + row)
		}
		if in.Deleted != nil {
			in.Deleted.Iterate(func(row uint32) bool {
				digest -= hashID(in.firstID + uint64(row))
				return true
			})
		}
	}
	return digest
}

// fetch records the origins in a stored map.
func (r *Result) fetch(file storedFile, want rowMap) error {
	got := rowMap{ID: want.ID}
	decoder := decoding.NewDecoder(bufio.NewReaderSize(io.TeeReader(io.NewSectionReader(file, 0, want.Bytes), &got), mapBufferBytes))
	for {
		var o origin
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) && got == want {
			return nil
		}
		ids := slices.Collect(o.ids)
		if err != nil || len(ids) == 0 {
			return fault.Conflict("rows were deleted during the optimize, and its map of rows, %s, cannot be read back (%v); run it again", file.path, err)
		}
		if err := r.record(o.File, int64(o.FirstRow), ids); err != nil {
			return err
		}
	}
}

// storedFile is an io.ReaderAt.
type storedFile struct {
	ctx   context.Context
	store store.Store
	path  string
}

func (f storedFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.store.ReadAt(f.ctx, f.path, p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}
