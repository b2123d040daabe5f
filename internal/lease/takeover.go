package lease

import (
	"context"
	"fmt"
	"time"

	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
)

// takeOverGap puts a take-over's lease beyond any that the old server is taking just then.
const takeOverGap = 1 << 20

// TakeOver gives the store to a manifest from a backup, whose readable files are given. It leases
// ids above all that the store has seen, and waits until the old server has noticed. It changes
// nothing in a store that belongs to another manifest.
func TakeOver(ctx context.Context, o Options, files []*snapshot.File) error {
	l, identity := &Lease{options: o}, o.Manifest.Identity()
	found, err := l.listFiles(ctx)
	if err != nil {
		return err
	}
	highest := identity.IDLimit
	for lease, file := range found {
		if name, _, err := l.readFile(ctx, file); l.lost != nil { // The old server has just replaced it.
			return TakeOver(ctx, o, files)
		} else if err != nil {
			return err
		} else if name != "" && name != identity.Name {
			return fault.Invalid("the store %s belongs to another data folder than the backup's; give an empty store", l.locate(""))
		}
		l.files, highest = append(l.files, file.Path), max(highest, lease)
	}
	entries, err := o.Store.List(ctx, snapshot.DataDir)
	if err != nil {
		return err
	}
	stored := map[string]bool{}
	for _, entry := range entries {
		if _, id, isData := snapshot.ParsePath(entry.Path); isData {
			stored[entry.Path], highest = true, max(highest, uint64(id))
		}
	}
	if err := store.Each(ctx, o.Store, files, func(ctx context.Context, file *snapshot.File) error {
		if !stored[file.Path()] {
			return nil
		} else if _, err := datafile.Open(ctx, o.Store, file); err != nil {
			return fmt.Errorf("%s is not the backup's file; move it away, or give an empty store: %w", l.locate(file.Path()), err)
		}
		return nil
	}); err != nil {
		return err
	}

	if _, err := o.Manifest.Lease(highest + takeOverGap - identity.IDLimit); err != nil {
		return err
	}
	// The old server's renewals since the listing are below this. Another take-over's are above it.
	l.lastRecorded = highest + takeOverGap/2
	if _, err := l.renew(ctx, idsPerLease); err != nil || len(found)+len(stored) == 0 || !l.isShared() {
		return err
	}
	own := make([]snapshot.FileID, len(files))
	for i, file := range files {
		own[i] = file.ID
	}
	select {
	case <-time.After(takeOverWait * o.Interval):
		return o.Manifest.ProtectFiles(own)
	case <-ctx.Done():
		return ctx.Err()
	}
}
