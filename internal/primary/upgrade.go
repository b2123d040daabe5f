package primary

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"

	"flightd/internal/commitlog"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
)

// In formats 1 and 2, a store had lease files: owner/<n> said that the manifest of its name had reserved the ids
// below n. This file reads them once more, at the first start after an upgrade.
const (
	leaseDir    = "owner"
	leaseFormat = "flightd 1 %s %s\n"
	// lastLease is above every lease of a server, and belongs to no manifest. An older flightd refuses a store that has it.
	lastLease uint64 = math.MaxUint64
)

func leasePath(lease uint64) string { return fmt.Sprintf("%s/%d", leaseDir, lease) }

func (o Options) listLeases(ctx context.Context) (map[uint64]store.Entry, error) {
	entries, err := o.Store.List(ctx, leaseDir)
	files := map[uint64]store.Entry{}
	for _, entry := range entries {
		if lease, err := strconv.ParseUint(path.Base(entry.Path), 10, 64); err == nil && lease != lastLease {
			files[lease] = entry
		}
	}
	return files, err
}

// checkLeases fails if the store has lease files that do not go with the manifest, and reports whether it has one that does.
func (o Options) checkLeases(ctx context.Context) (bool, error) {
	identity, newest := o.Manifest.Identity(), uint64(0)
	files, err := o.listLeases(ctx)
	if err != nil || len(files) == 0 {
		return false, err
	}
	for lease, file := range files {
		content := make([]byte, min(file.Bytes, 1<<10))
		if err := o.Store.ReadAt(ctx, file.Path, content, 0); err != nil {
			return false, err
		}
		var name, token string
		_, err := fmt.Sscanf(string(content), leaseFormat, &name, &token)
		switch whole := err == nil && strings.HasSuffix(string(content), "\n"); { // A crash may have cut it short.
		case whole && name != identity.Name:
			return false, fmt.Errorf("the store %s has no log yet, and belongs to another data folder than %s (see %s): %s", o.Store.Locate(""),
				o.Dir, o.Store.Locate(file.Path), o.remedy("put back the manifest that goes with it, or choose an empty store"))
		case lease > identity.IDLimit, whole && lease == identity.IDLimit && token != identity.LeaseToken:
			return false, o.storeIsNewer(file.Path)
		}
		newest = max(newest, lease)
	}
	if newest < identity.StoredLease {
		return false, o.storeLacks(leasePath(identity.StoredLease))
	}
	return identity.StoredLease > 0, nil
}

// shutOutLeases makes an older flightd refuse a store that is about to get a log, which it would ignore.
func (o Options) shutOutLeases(ctx context.Context) error {
	if o.Manifest.Identity().StoredLease == 0 {
		return nil
	}
	err := store.PutNew(ctx, o.Store, leasePath(lastLease), fmt.Appendf(nil, leaseFormat, "replaced-by-the-log", "-"))
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return o.Store.SyncDir(ctx, leaseDir)
}

func (o Options) deleteLeases(ctx context.Context) error {
	files, err := o.listLeases(ctx)
	for _, file := range files {
		err = errors.Join(err, o.Store.Delete(ctx, file.Path))
	}
	if o.location() == "" {
		_ = o.Store.Delete(ctx, leaseDir) // It does no harm if it stays.
	}
	return err
}

// RequireUnused fails if a server has started on a store, or if it holds a data file that is not among these.
func RequireUnused(ctx context.Context, st store.Store, own map[string]bool) error {
	for _, dir := range []string{commitlog.CheckpointDir, commitlog.EntryDir, leaseDir, snapshot.DataDir} {
		entries, err := st.List(ctx, dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if _, _, isData := snapshot.ParsePath(entry.Path); isData && !own[entry.Path] || dir != snapshot.DataDir && path.Base(entry.Path)[0] != '.' {
				return fault.Exists("the store %s is in use, or was (see %s): give an empty one. If only its data folder is lost, no restore is "+
					"needed: `flightd serve` with an empty --data rebuilds all from the store's log", st.Locate(""), st.Locate(entry.Path))
			}
		}
	}
	return nil
}
