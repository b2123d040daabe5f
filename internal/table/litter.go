package table

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"flightd/internal/parallel"
	"flightd/internal/snapshot"
	"flightd/internal/store"
)

// litter holds the paths of unneeded files that are still in the store.
type litter struct {
	mu    sync.Mutex
	paths []string
	// erasing is held while dropped tables' files are deleted, and guards emptied.
	erasing sync.Mutex
	// emptied holds the dropped tables that have no files left, but still have records in the manifest.
	emptied []snapshot.TableID
}

func (l *litter) add(paths ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.paths = append(l.paths, paths...)
}

func (l *litter) take() (paths []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	paths, l.paths = l.paths, nil
	return paths
}

// abandon deletes the files of a job that did not commit them. On a remote store it does so again
// later, since a put that was cancelled or timed out may land after the first delete.
func (db *DB) abandon(paths []string) {
	const latePutIntervals = 10
	_ = db.discard(context.Background(), slices.Clone(paths)) // tidy tries again.
	if len(paths) > 0 && db.store.Remote() {
		time.AfterFunc(latePutIntervals*db.options.UpkeepInterval, func() { db.litter.add(paths...) })
	}
}

// discard deletes files. From the first that will not go, it leaves them for tidy.
func (db *DB) discard(ctx context.Context, paths []string) error {
	gone, err := db.deleteAll(ctx, paths)
	if err != nil {
		db.litter.add(append(paths[gone+1:], paths[gone])...)
	}
	return err
}

// deleteAll returns how many of the first paths it deleted before one failed.
func (db *DB) deleteAll(ctx context.Context, paths []string) (gone int, err error) {
	for _, err := range parallel.InOrder(parallel.Sure(paths), store.Parallelism(db.store, 1), func(path string) (struct{}, error) {
		return struct{}{}, errors.Join(ctx.Err(), db.store.Delete(ctx, path))
	}) {
		if err != nil {
			return gone, err
		}
		gone++
	}
	return gone, nil
}

// tidy deletes litter, and the files of dropped tables that nothing reads any more.
func (db *DB) tidy(ctx context.Context) {
	err := errors.Join(db.removeDroppedLogs(ctx), db.discard(ctx, db.litter.take()))
	db.litter.erasing.Lock()
	defer db.litter.erasing.Unlock()
	for _, table := range db.manifest.Abandoned() {
		if !slices.Contains(db.litter.emptied, table) {
			err = errors.Join(err, db.deleteFiles(ctx, table))
		}
	}
	db.manifest.RefillReserve()
	if err != nil && ctx.Err() == nil {
		slog.Warn("unneeded files could not be deleted; this will be tried again", "error", err)
	}
}

func (db *DB) deleteFiles(ctx context.Context, table snapshot.TableID) error {
	if err := db.removeLog(ctx, table); err != nil {
		return err
	}
	files, err := db.store.List(ctx, table.Dir())
	if err != nil {
		return err
	}
	var paths []string
	for _, file := range files {
		if _, id, isData := snapshot.ParsePath(file.Path); !isData || !db.manifest.Spares(id) {
			paths = append(paths, file.Path)
		}
	}
	if _, err := db.deleteAll(ctx, paths); err != nil {
		return err
	}
	db.forget(ctx, table)
	db.litter.emptied = append(db.litter.emptied, table)
	return nil
}

// eraseDropped erases the emptied tables from the manifest's files, all at once.
func (db *DB) eraseDropped() {
	db.litter.erasing.Lock()
	defer db.litter.erasing.Unlock()
	if len(db.litter.emptied) == 0 {
		return
	}
	if err := db.manifest.Erase(db.litter.emptied...); err != nil {
		slog.Warn("dropped tables could not be erased from the manifest; this will be tried again", "error", err)
		return
	}
	db.litter.emptied = nil
}

// eraseInBackground rests for twenty times as long as it worked, since commits wait for that work.
func (db *DB) eraseInBackground(ctx context.Context) {
	start := time.Now()
	db.eraseDropped()
	select {
	case <-ctx.Done():
	case <-time.After(20 * time.Since(start)):
	}
}

// forget drops what is left of a table that was dropped, or never committed.
func (db *DB) forget(ctx context.Context, table snapshot.TableID) {
	_ = db.store.Delete(ctx, table.Dir()) // It fails unless the folder is empty, and one that stays does no harm.
	db.usage.forget(table)
	db.ids.forget(table)
}
