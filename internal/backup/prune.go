package backup

import (
	"context"
	"fmt"
	"path"

	"flightd/internal/fault"
)

// Pruned is what Prune deleted.
type Pruned struct {
	Backups, Files int
	Bytes          int64
}

// Prune deletes all but the latest keep backups, and the data files that none of those needs.
func (f *Folder) Prune(ctx context.Context, keep int) (pruned Pruned, err error) {
	if keep < 1 {
		return pruned, fault.Invalid("at least one backup must be kept")
	}
	ids, err := f.IDs()
	if err != nil {
		return pruned, err
	}
	unneeded, err := f.fileSizes(ctx)
	if err != nil {
		return pruned, err
	}
	old := max(0, len(ids)-keep)
	for _, id := range ids[old:] {
		b, err := f.Read(id)
		if err != nil {
			return pruned, fmt.Errorf("nothing is pruned while backup %d cannot be read; delete its folder if it is damaged: %w", id, err)
		}
		for name := range b.Files {
			delete(unneeded, name)
		}
	}
	// The backups go before their files, each by one rename, so that an interruption leaves no backup that lacks a
	// file.
	for _, id := range ids[:old] {
		if err := f.move(backupDir(id), path.Join(scratchDir, backupDir(id))); err != nil {
			return pruned, err
		}
		pruned.Backups++
	}
	if err := f.disk.SyncDir(ctx, backupsDir); err != nil {
		return pruned, err
	}
	for name, bytes := range unneeded {
		if err := f.disk.Delete(ctx, path.Join(filesDir, name)); err != nil {
			return pruned, err
		}
		_ = f.disk.Delete(ctx, path.Join(filesDir, path.Dir(name))) // It fails unless the folder is empty.
		pruned.Files, pruned.Bytes = pruned.Files+1, pruned.Bytes+bytes
	}
	return pruned, f.clearScratch()
}
