package table

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

const (
	// ManifestDir is the manifest's place in a data folder, and RestoringDir its place until a
	// restore is finished.
	ManifestDir  = "manifest"
	RestoringDir = "manifest.restoring"
	// lostDir keeps the Delta logs that a recovery found.
	lostDir = "lost"
	// recoveryGap puts a recovery's lease beyond any that the old server is taking just then.
	recoveryGap = 1 << 20
)

// StoreIsUsed reports whether a server has written to a store.
func StoreIsUsed(ctx context.Context, st store.Store) (bool, error) {
	for _, dir := range []string{ownerDir, snapshot.DataDir} {
		if entries, err := st.List(ctx, dir); err != nil || len(entries) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

// Recover makes a store that of a manifest from a backup, whose ReadableFiles are files. It shuts
// out the store's server, has supply copy in what is missing, and publishes the Delta logs. It
// returns how many other data files there are, all of which stay for good.
func Recover(ctx context.Context, m *manifest.Manifest, options Options, files []*snapshot.File,
	supply func(missing []*snapshot.File) error,
) (spared int, err error) {
	if err := options.setDefaults(); err != nil {
		return 0, err
	}
	db := &DB{options: options, store: options.Store, manifest: m}
	if err := db.takeOver(ctx, files); err != nil {
		return 0, err
	}
	stored, logs, err := db.inventory(ctx)
	if err != nil {
		return 0, err
	}
	missing := slices.DeleteFunc(slices.Clone(files), func(f *snapshot.File) bool { return stored[f.Path()] != 0 })
	if err := supply(missing); err != nil {
		return 0, err
	}
	if err := db.setLogsAside(ctx, logs); err != nil {
		return 0, err
	}
	return len(stored) - (len(files) - len(missing)), db.publishAll(ctx)
}

// inventory returns the ids of the store's data files by path, and the other files beside them.
func (db *DB) inventory(ctx context.Context) (data map[string]snapshot.FileID, others []store.Entry, err error) {
	entries, err := db.store.List(ctx, snapshot.DataDir)
	data = map[string]snapshot.FileID{}
	for _, entry := range entries {
		if _, id, isData := snapshot.ParsePath(entry.Path); isData {
			data[entry.Path] = id
		} else {
			others = append(others, entry)
		}
	}
	return data, others, err
}

// takeOver leases ids above all that the store has seen, and waits until its server has noticed.
// It changes nothing in a store that is not the manifest's.
func (db *DB) takeOver(ctx context.Context, files []*snapshot.File) error {
	c, identity := newClaim(db.manifest, db.options), db.manifest.Identity()
	markers, err := c.list(ctx)
	if err != nil {
		return err
	}
	highest := identity.Leased
	for lease, marker := range markers {
		if name, _, err := c.read(ctx, marker); c.lost != nil { // The old server has just replaced it.
			return db.takeOver(ctx, files)
		} else if err != nil {
			return err
		} else if name != "" && name != identity.Name {
			return fault.Invalid("the store %s belongs to another data folder than the backup's; give an empty store", c.locate(""))
		}
		c.markers, highest = append(c.markers, marker.Path), max(highest, lease)
	}
	stored, _, err := db.inventory(ctx)
	if err != nil {
		return err
	}
	for _, id := range stored {
		highest = max(highest, uint64(id))
	}
	own := make([]snapshot.FileID, len(files))
	for i, file := range files {
		own[i] = file.ID
	}
	if err := store.Each(ctx, db.store, files, func(ctx context.Context, file *snapshot.File) error {
		if stored[file.Path()] == 0 {
			return nil
		} else if _, err := datafile.Open(ctx, db.store, file); err != nil {
			return fmt.Errorf("%s is not the backup's file; move it away, or give an empty store: %w", c.locate(file.Path()), err)
		}
		return nil
	}); err != nil {
		return err
	}

	if _, err := db.manifest.Lease(highest + recoveryGap - identity.Leased); err != nil {
		return err
	}
	c.held = highest + recoveryGap/2 // The old server's markers since are no rivals. Another recovery's are.
	if _, err := c.renew(ctx, leaseSize); err != nil {
		return err
	}
	if len(markers)+len(stored) == 0 || !c.shared() {
		return nil
	}
	select {
	case <-time.After(shutOutAfter * db.options.UpkeepInterval):
		return db.manifest.Spare(own)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// setLogsAside copies the Delta logs, which alone say what the newer files meant, before publishing
// prunes them. It removes those of tables that the manifest lacks.
func (db *DB) setLogsAside(ctx context.Context, logs []store.Entry) error {
	aside := fmt.Sprintf("%s/%d", lostDir, db.manifest.Identity().Leased)
	if err := store.Each(ctx, db.store, logs, func(ctx context.Context, file store.Entry) error {
		name := path.Join(aside, file.Path)
		if err := store.Copy(ctx, db.store, name, db.store, file); err != nil {
			return err
		}
		return db.store.SyncDir(ctx, path.Dir(name))
	}); err != nil {
		return err
	}
	settled := map[snapshot.TableID]bool{}
	for table := range db.manifest.Catalog().Tables() {
		settled[table.Table] = true
	}
	for _, file := range logs {
		var table snapshot.TableID
		if _, err := fmt.Sscanf(file.Path, snapshot.DataDir+"/%d/", &table); err == nil && !settled[table] {
			settled[table] = true
			if err := db.removeLog(ctx, table); err != nil {
				return err
			}
		}
	}
	return nil
}
