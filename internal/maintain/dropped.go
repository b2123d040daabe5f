package maintain

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"flightd/internal/snapshot"
)

// droppedTables tracks the erasure of dropped tables: first their files, then their records.
type droppedTables struct {
	// mu is held while their files are deleted.
	mu sync.Mutex
	// emptied holds those that have no files left, but still have records in the manifest.
	emptied []snapshot.TableID
}

// DeleteObsolete deletes the files that are scheduled for it, and those of dropped tables that nothing reads any more.
func (svc *Service) DeleteObsolete(ctx context.Context) {
	err := errors.Join(svc.Delta.RemoveDropped(ctx), svc.Deleter.DeletePending(ctx))
	svc.dropped.mu.Lock()
	defer svc.dropped.mu.Unlock()
	for _, table := range svc.Manifest.Erasable() {
		if !slices.Contains(svc.dropped.emptied, table) {
			err = errors.Join(err, svc.deleteFiles(ctx, table))
		}
	}
	svc.Manifest.RefillReserve()
	if err != nil && ctx.Err() == nil {
		slog.Warn("unneeded files could not be deleted; this will be tried again", "error", err)
	}
}

func (svc *Service) deleteFiles(ctx context.Context, table snapshot.TableID) error {
	if err := svc.Delta.Remove(ctx, table); err != nil {
		return err
	}
	files, err := svc.Store.List(ctx, table.Dir())
	if err != nil {
		return err
	}
	var paths []string
	for _, file := range files {
		if _, id, isData := snapshot.ParsePath(file.Path); !isData || !svc.Manifest.IsProtected(id) {
			paths = append(paths, file.Path)
		}
	}
	if err := svc.Deleter.Delete(ctx, paths); err != nil {
		return err
	}
	svc.CleanUpTable(ctx, table)
	svc.reviews.Delete(table)
	svc.dropped.emptied = append(svc.dropped.emptied, table)
	return nil
}

// EraseDropped erases the emptied tables from the manifest's files, all at once.
func (svc *Service) EraseDropped() {
	svc.dropped.mu.Lock()
	defer svc.dropped.mu.Unlock()
	if len(svc.dropped.emptied) == 0 {
		return
	}
	if err := svc.Manifest.Erase(svc.dropped.emptied...); err != nil {
		slog.Warn("dropped tables could not be erased from the manifest; this will be tried again", "error", err)
		return
	}
	svc.dropped.emptied = nil
}

// EraseDroppedThenRest rests for twenty times as long as it worked, since commits wait for that work.
// It does nothing on a nearly full disk, where another program may take the space that Badger is about to write to.
func (svc *Service) EraseDroppedThenRest(ctx context.Context) {
	if svc.Manifest.Writable() != nil {
		return
	}
	start := time.Now()
	svc.EraseDropped()
	select {
	case <-ctx.Done():
	case <-time.After(20 * time.Since(start)):
	}
}
