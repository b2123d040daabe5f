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
	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/table"
	"flightd/manifest"
)

// RestoreOptions configures Restore.
type RestoreOptions struct {
	// Options gives the new data folder, and its store.
	table.Options
	// TakeOver allows a store that the backup's server has used.
	TakeOver bool
}

// Restored is what Restore did.
type Restored struct {
	FilesCopied int
	// FilesSpared counts the data files in the store that the backup does not know.
	FilesSpared int
}

// Restore makes a data folder from a backup. Until its last step no server starts on the folder,
// and it can be run again.
func (f *Folder) Restore(ctx context.Context, b Backup, options RestoreOptions) (restored Restored, err error) {
	if err := f.requireFiles(ctx, b); err != nil {
		return restored, err
	}
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return restored, err
	}
	data := store.NewDisk(options.Dir)
	if options.Store == nil {
		options.Store = data
	}
	lock := flock.New(options.Dir, flock.SetFlag(os.O_RDONLY))
	if err := cmp.Or(os.MkdirAll(options.Dir, 0o700), acquire(lock.TryLock, options.Dir)); err != nil {
		return restored, err
	}
	defer lock.Close()
	if empty, err := emptyUnless(options.Dir, table.RestoringDir); err != nil {
		return restored, err
	} else if !empty {
		return restored, fault.Exists("%s is not empty, and a restore overwrites nothing; give a new folder", options.Dir)
	}
	draft := data.Locate(table.RestoringDir)
	if err := removeContent(draft); err != nil {
		return restored, err
	}
	m, err := f.importManifest(backupDir(b.ID), draft)
	if err != nil {
		return restored, err
	}
	restored, err = f.restoreFiles(ctx, m, options)
	if err := errors.Join(err, m.Close()); err != nil {
		return restored, err
	}
	if err := auth.NewKeyring(options.Dir).Import(ctx, b.Tokens); err != nil {
		return restored, err
	}
	if err := os.Rename(draft, data.Locate(table.ManifestDir)); err != nil {
		return restored, err
	}
	return restored, data.SyncDir(ctx, ".")
}

// removeContent leaves the folder itself, which marks a restore as unfinished.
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
	files, err := table.ReadableFiles(m, m.Catalog())
	if err != nil {
		return restored, err
	}
	if !options.TakeOver && options.Store.Locate("") != options.Dir {
		if used, err := table.StoreIsUsed(ctx, options.Store); err != nil {
			return restored, err
		} else if used {
			return restored, fault.Exists("the store %s is in use, or was: give an empty one, "+
				"or add --take-over to shut its server out", options.Store.Locate(""))
		}
	}
	restored.FilesSpared, err = table.Recover(ctx, m, options.Options, files, func(missing []*snapshot.File) error {
		restored.FilesCopied = len(missing)
		return f.copyOut(ctx, options.Store, missing)
	})
	return restored, err
}

// copyOut verifies data files, and puts them durably in a store.
func (f *Folder) copyOut(ctx context.Context, to store.Store, files []*snapshot.File) error {
	dirs := map[string]bool{}
	for _, file := range files {
		dirs[file.Table.Dir()] = true
	}
	if err := store.Each(ctx, f.disk, files, func(ctx context.Context, file *snapshot.File) error {
		name := path.Join(filesDir, table.BackupName(file))
		if err := datafile.Verify(ctx, under{f.disk, name}, file); err != nil {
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
