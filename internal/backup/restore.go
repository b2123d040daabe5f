package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"flightd/internal/auth"
	"flightd/internal/backup/export"
	"flightd/internal/datafile"
	"flightd/internal/db"
	"flightd/internal/deltalog"
	"flightd/internal/fault"
	"flightd/internal/lease"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

// RestoreOptions configures Restore.
type RestoreOptions struct {
	// Options gives the new data folder, and its store.
	db.Options
	// TakeOver allows a store that the backup's server has used.
	TakeOver bool
}

// Restored is what Restore did.
type Restored struct {
	FilesCopied int
	// FilesKept counts the data files in the store that the backup does not know.
	FilesKept int
}

// Restore makes a data folder from a backup. No server starts on the folder until it has finished, and after an
// interruption it can be run again.
func (f *Folder) Restore(ctx context.Context, b Backup, options RestoreOptions) (restored Restored, err error) {
	if err := f.requireFiles(ctx, b); err != nil {
		return restored, err
	}
	if err := options.SetDefaults(); err != nil {
		return restored, err
	}
	data := store.NewDisk(options.Dir)
	lock := flock.New(options.Dir, flock.SetFlag(os.O_RDONLY))
	if err := cmp.Or(os.MkdirAll(options.Dir, 0o700), acquire(lock.TryLock, options.Dir)); err != nil {
		return restored, err
	}
	defer lock.Close()
	if empty, err := emptyUnless(options.Dir, db.RestoringDir); err != nil {
		return restored, err
	} else if !empty {
		return restored, fault.Exists("%s is not empty, and a restore overwrites nothing; give a new folder", options.Dir)
	}
	restoring := data.Locate(db.RestoringDir)
	if err := removeContent(restoring); err != nil {
		return restored, err
	}
	m, err := f.importManifest(backupDir(b.ID), restoring)
	if err != nil {
		return restored, err
	}
	if restored, err = f.restoreFiles(ctx, m, options); err == nil {
		err = f.restoreIndexes(ctx, m, options.Store)
	}
	if err := errors.Join(err, m.Close()); err != nil {
		return restored, err
	}
	if err := auth.NewKeyring(options.Dir).Import(ctx, b.Tokens); err != nil {
		return restored, err
	}
	if err := os.Rename(restoring, data.Locate(db.ManifestDir)); err != nil {
		return restored, err
	}
	return restored, data.SyncDir(ctx, ".")
}

// removeContent empties a folder but keeps it, since its presence shows that a restore is unfinished.
func removeContent(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
	}
	return err
}

func (f *Folder) restoreFiles(ctx context.Context, m *manifest.Manifest, options RestoreOptions) (restored Restored, err error) {
	files, err := m.AllReadableFiles(m.Catalog())
	if err != nil {
		return restored, err
	}
	if !options.TakeOver && options.Store.Locate("") != options.Dir {
		if used, err := lease.StoreIsUsed(ctx, options.Store); err != nil {
			return restored, err
		} else if used {
			return restored, fault.Exists("the store %s is in use, or was: give an empty one, "+
				"or add --take-over to shut its server out", options.Store.Locate(""))
		}
	}
	if err := lease.TakeOver(ctx, options.Lease(m), files); err != nil {
		return restored, err
	}
	entries, err := options.Store.List(ctx, snapshot.DataDir)
	if err != nil {
		return restored, err
	}
	stored := map[string]bool{}
	logs := slices.DeleteFunc(entries, func(entry store.Entry) bool {
		_, _, isData := snapshot.ParsePath(entry.Path)
		if isData {
			stored[entry.Path] = true
		}
		return isData
	})
	missing := slices.DeleteFunc(slices.Clone(files), func(f *snapshot.File) bool { return stored[f.Path()] })
	restored = Restored{FilesCopied: len(missing), FilesKept: len(stored) - (len(files) - len(missing))}
	if err := f.copyOut(ctx, options.Store, missing); err != nil {
		return restored, err
	}
	return restored, replaceLogs(ctx, m, options.Options, logs)
}

// replaceLogs publishes the Delta logs of the restored tables, and removes those of other tables. It first copies
// the store's logs to lost/, since only they say which rows were committed after the backup.
func replaceLogs(ctx context.Context, m *manifest.Manifest, options db.Options, logs []store.Entry) error {
	st, lost := options.Store, fmt.Sprintf("lost/%d", m.Identity().IDLimit)
	if err := store.Each(ctx, st, logs, func(ctx context.Context, file store.Entry) error {
		name := path.Join(lost, file.Path)
		if err := store.Copy(ctx, st, name, st, file); err != nil {
			return err
		}
		return st.SyncDir(ctx, path.Dir(name))
	}); err != nil {
		return err
	}
	publisher, done := deltalog.NewPublisher(m, st, options.MaintenanceInterval), map[snapshot.TableID]bool{}
	for table := range m.Catalog().Tables() {
		done[table.Table] = true
	}
	for _, file := range logs {
		var table snapshot.TableID
		if _, err := fmt.Sscanf(file.Path, snapshot.DataDir+"/%d/", &table); err == nil && !done[table] {
			done[table] = true
			if err := publisher.Remove(ctx, table); err != nil {
				return err
			}
		}
	}
	return publisher.PublishAll(ctx)
}

// copyOut verifies data files, and puts them durably in a store.
func (f *Folder) copyOut(ctx context.Context, to store.Store, files []*snapshot.File) error {
	dirs := map[string]bool{}
	for _, file := range files {
		dirs[file.Table.Dir()] = true
	}
	if err := store.Each(ctx, f.disk, files, func(ctx context.Context, file *snapshot.File) error {
		name := path.Join(filesDir, export.FileName(file))
		if err := datafile.Verify(ctx, singleFile{f.disk, name}, file); err != nil {
			return fmt.Errorf("%s is a bad copy: %w", f.disk.Locate(name), err)
		}
		return store.Copy(ctx, to, file.Path(), f.disk, store.Entry{Path: name, Bytes: file.Bytes})
	}); err != nil {
		return err
	}
	for dir := range dirs {
		if err := to.SyncDir(ctx, dir); err != nil {
			return err
		}
	}
	return nil
}
