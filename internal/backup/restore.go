package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/gofrs/flock"

	"flightd/internal/auth"
	"flightd/internal/backup/export"
	"flightd/internal/datafile"
	"flightd/internal/db"
	"flightd/internal/deltalog"
	"flightd/internal/fault"
	"flightd/internal/primary"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

// Restore makes a data folder from a backup, and copies the files to its store, which no server may have used. No
// server starts on the folder until it has finished, and after an interruption it can be run again.
func (f *Folder) Restore(ctx context.Context, b Backup, options db.Options) error {
	if err := f.requireFiles(ctx, b); err != nil {
		return err
	}
	if err := options.SetDefaults(); err != nil {
		return err
	}
	data := store.NewDisk(options.Dir)
	lock := flock.New(options.Dir, flock.SetFlag(os.O_RDONLY))
	if err := cmp.Or(os.MkdirAll(options.Dir, 0o700), acquire(lock.TryLock, options.Dir)); err != nil {
		return err
	}
	defer lock.Close()
	if empty, err := emptyUnless(options.Dir, db.RestoringDir); err != nil {
		return err
	} else if !empty {
		return fault.Exists("%s is not empty, and a restore overwrites nothing; give a new folder", options.Dir)
	}
	restoring := data.Locate(db.RestoringDir)
	if err := removeContent(restoring); err != nil {
		return err
	}
	m, err := f.importManifest(backupDir(b.ID), restoring)
	if err != nil {
		return err
	}
	if err := errors.Join(f.restoreFiles(ctx, m, options), m.Close()); err != nil {
		return err
	}
	if err := auth.NewKeyring(options.Dir).Import(ctx, b.Tokens); err != nil {
		return err
	}
	if err := os.Rename(restoring, data.Locate(db.ManifestDir)); err != nil {
		return err
	}
	return data.SyncDir(ctx, ".")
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

// restoreFiles leaves the store without a log, which the first server to start there writes.
func (f *Folder) restoreFiles(ctx context.Context, m *manifest.Manifest, options db.Options) error {
	files, err := m.AllReadableFiles(m.Catalog())
	if err != nil {
		return err
	}
	own := map[string]bool{}
	for _, file := range files {
		own[file.Path()] = true
	}
	for _, index := range indexesByName(m) {
		own[index.Path()] = true
	}
	if err := primary.RequireUnused(ctx, options.Store, own); err != nil {
		return err
	} else if err := f.copyOut(ctx, options.Store, files); err != nil {
		return err
	} else if err := f.restoreIndexes(ctx, m, options.Store); err != nil {
		return err
	}
	return deltalog.NewPublisher(m, options.Store, options.MaintenanceInterval).PublishAll(ctx)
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
