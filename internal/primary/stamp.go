package primary

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"flightd/internal/commitlog"
	"flightd/internal/store"
)

// The stamp is a small file beside the data files of a server without a log. After each write of the manifest, it
// gets the count of those writes, so it shows up an older copy of the manifest. It is not synced, which costs a commit
// next to nothing: after a power cut it may be behind, but never ahead.
//
// It holds a term, which is random for each start, the count, and the term that the manifest is about to get.
const (
	stampFile   = "stamp"
	stampFormat = "%26s %020d %26s\n"
	noTerm      = "-"
)

// checkStamp fails if the data folder has a stamp that does not go with the manifest, and reports whether it has one
// that does.
func (o Options) checkStamp() (bool, error) {
	content, err := os.ReadFile(filepath.Join(o.Dir, stampFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	var term, next string
	var count uint64
	if _, err := fmt.Sscanf(string(content), "%s %d %s\n", &term, &count, &next); err != nil {
		return false, nil //nolint:nilerr // A stamp that is missing or cut short proves nothing.
	}
	p := o.Manifest.Position()
	if own := cmp.Or(p.Term, noTerm); own == term && p.Slot >= count || own == next && term != next {
		return p.Term != "", nil
	}
	local := o
	local.Store = store.NewDisk(o.Dir)
	return false, local.storeIsNewer(stampFile)
}

// startStamp gives the manifest a new term, so that the stamp no longer suits any copy of it.
func (o Options) startStamp(ctx context.Context) error {
	p, next := o.Manifest.Position(), rand.Text()
	if err := o.writeStamp(os.O_CREATE|os.O_SYNC, cmp.Or(p.Term, noTerm), p.Slot, next); err != nil {
		return err
	}
	o.Manifest.CountWrites(next, func(p commitlog.Position) {
		_ = o.writeStamp(0, next, p.Slot, next) // A stamp may be behind.
	})
	return o.Store.SyncDir(ctx, ".")
}

// writeStamp overwrites the stamp in place, which also works on a full disk.
func (o Options) writeStamp(flags int, term string, count uint64, next string) error {
	file, err := os.OpenFile(filepath.Join(o.Dir, stampFile), os.O_WRONLY|syscall.O_NONBLOCK|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, stampFormat, term, count, next)
	return errors.Join(err, file.Close())
}
