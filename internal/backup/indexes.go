package backup

import (
	"context"
	"errors"
	"io"
	"path"

	"flightd/internal/backup/export"
	"flightd/internal/fault"
	"flightd/internal/index"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

// An index can be built again from the rows, so a backup goes on without one that is damaged or that the server has
// replaced meanwhile. A restore leaves out those that the backup lacks.

// indexesByName returns a manifest's index files, by their names in filesDir.
func indexesByName(m *manifest.Manifest) map[string]*snapshot.Index {
	all := map[string]*snapshot.Index{}
	for table := range m.Catalog().Tables() {
		for _, x := range table.Indexes {
			all[export.IndexName(x)] = x
		}
	}
	return all
}

func unlessDamaged(err error) error {
	if errors.Is(err, fault.ErrCorrupt) {
		return nil
	}
	return err
}

func (r *receiver) startIndex(ctx context.Context, name string) error {
	x := r.indexes[name]
	return r.startCopy(ctx, name, func(unverified string) error {
		if err := index.Verify(ctx, singleFile{r.disk, unverified}, x); err != nil {
			return unlessDamaged(err)
		}
		r.taken.FilesCopied++
		r.taken.BytesCopied += x.Bytes
		return r.move(unverified, path.Join(filesDir, name))
	})
}

// listIndexes adds to the backup those of its index files that the folder has.
func (r *receiver) listIndexes(ctx context.Context) error {
	sizes, err := r.fileSizes(ctx)
	for name, x := range r.indexes {
		if sizes[name] == x.Bytes {
			r.taken.Files[name] = x.Bytes
		}
	}
	return err
}

// restoreIndexes puts a manifest's index files durably in a store, or else removes them from the manifest.
func (f *Folder) restoreIndexes(ctx context.Context, m *manifest.Manifest, to store.Store) error {
	for name, x := range indexesByName(m) {
		err := store.Write(ctx, to.Replace, x.Path(), func(w io.Writer) error {
			return index.Copy(ctx, w, singleFile{f.disk, path.Join(filesDir, name)}, x)
		})
		if errors.Is(err, fault.ErrCorrupt) {
			err = m.SwapIndexes(x.Table, nil, []*snapshot.Index{x})
		} else if err == nil {
			err = to.SyncDir(ctx, x.Table.Dir())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
