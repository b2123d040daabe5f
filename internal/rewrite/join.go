package rewrite

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/task"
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
	if err := task.Decode("report", encoded, &r); err != nil {
		return nil, err
	}
	if !issued[r.Map.ID] {
		return nil, fault.Invalid("the report names a map of rows that its attempt was not given")
	}
	like := bin.Files[0]
	return &r, task.CheckFiles(ctx, st, like.Table, issued, r.Files, func(f *snapshot.File) bool {
		return f.ID != r.Map.ID && f.Partition == like.Partition && sameLayout(f.Cluster, bin.Cluster)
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
	decoder := task.Decoding.NewDecoder(bufio.NewReaderSize(io.TeeReader(io.NewSectionReader(file, 0, want.Bytes), &got), mapBufferBytes))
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
