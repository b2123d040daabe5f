// Package lease says who may write to a store, and hands out the ids of tables and files.
//
// A server deletes the data files that its manifest does not list, which is safe only if that
// manifest is the latest one for the store. So a lease is recorded in both. It is a number above
// every id handed out, stored first in the manifest and then as the name of a lease file in the
// store. A lease file is created only if its name is free: of two servers that start from the same
// state, one fails. An old copy of the manifest finds a lease file with a higher number than its own.
package lease

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

// idsPerLease is how many ids one renewal reserves.
const idsPerLease = 1024

// Options names a data folder and the store of its files.
type Options struct {
	Dir      string
	Manifest *manifest.Manifest
	Store    store.Store
	// Interval is the unit of the fence's timeouts.
	Interval time.Duration
}

// Lease is a server's right to write to its store. It is safe for concurrent use.
type Lease struct {
	options Options

	// renewMu guards the next three fields. It is apart from idsMu, so that ids are handed out
	// while a renewal waits for the store.
	renewMu sync.Mutex
	// files are this manifest's lease files. They are deleted once there is a newer one.
	files []string
	// lastRecorded is the last lease that this process recorded in the store, or 0.
	lastRecorded uint64
	// lost is set for good when another server has the store.
	lost error

	idsMu         sync.Mutex
	nextID, endID uint64

	// committed says that there was a commit since RenewAfterCommits last began.
	committed atomic.Bool

	confirmMu sync.Mutex
	// confirmed has no monotonic reading, as that stands still while a machine sleeps.
	confirmed time.Time
}

// Acquire refuses a store that the manifest does not describe, and otherwise takes its lease.
// It also returns the data files that no version needs, which a crash left behind.
func Acquire(ctx context.Context, o Options) (l *Lease, orphans []string, err error) {
	l = &Lease{options: o}
	if l.files, err = l.verify(ctx); err != nil {
		return nil, nil, err
	}
	files, err := o.Store.List(ctx, snapshot.DataDir)
	if err != nil {
		return nil, nil, err
	}
	tables, leased := map[snapshot.TableID]*manifest.Table{}, o.Manifest.Identity().IDLimit
	for table := range o.Manifest.Catalog().Tables() {
		tables[table.Table] = table
	}
	for _, file := range files {
		switch table, id, isData := snapshot.ParsePath(file.Path); {
		case isData && uint64(id) >= leased:
			return nil, nil, l.storeIsNewer(file.Path)
		case isData && (tables[table] == nil || !tables[table].Needs(id)) && !o.Manifest.IsProtected(id):
			orphans = append(orphans, file.Path)
		}
	}
	if err := l.reserveIDs(ctx); err != nil {
		return nil, nil, err
	}
	if err := o.Store.AbortUploads(ctx, snapshot.DataDir+"/"); err != nil {
		slog.Warn("uploads that a crash left may still take up space", "error", err)
	}
	return l, orphans, nil
}

// NewID returns an id for a table or a file. None is returned twice.
func (l *Lease) NewID(ctx context.Context) (uint64, error) {
	l.idsMu.Lock()
	defer l.idsMu.Unlock()
	if l.nextID == l.endID {
		if err := l.reserveIDs(ctx); err != nil {
			return 0, err
		}
	}
	l.nextID++
	return l.nextID - 1, nil
}

func (l *Lease) reserveIDs(ctx context.Context) error {
	end, err := l.renew(ctx, idsPerLease)
	if err == nil {
		l.nextID, l.endID = end-idsPerLease, end
	}
	return err
}

// NoteCommit makes the next RenewAfterCommits renew.
func (l *Lease) NoteCommit() { l.committed.Store(true) }

// RenewAfterCommits raises the lease by one if there was a commit. A copy of the manifest from
// before that commit is then refused; it would delete the commit's files as orphans.
func (l *Lease) RenewAfterCommits(ctx context.Context) {
	if !l.committed.Load() || l.options.Manifest.Writable() != nil {
		return
	}
	l.committed.Store(false)
	if _, err := l.renew(ctx, 1); err != nil && ctx.Err() == nil {
		l.committed.Store(true)
		slog.Warn("the store's lease could not be renewed; this will be tried again", "error", err)
	}
}

// Close renews once more, so that every earlier copy of the manifest is refused.
func (l *Lease) Close(ctx context.Context) error { return l.reserveIDs(ctx) }

// renew raises the lease by count, in the manifest and then in the store, and returns it.
func (l *Lease) renew(ctx context.Context, count uint64) (uint64, error) {
	l.renewMu.Lock()
	defer l.renewMu.Unlock()
	if l.lost != nil {
		return 0, l.lost
	}
	if err := l.Confirm(ctx); err != nil {
		return 0, err
	}
	m, st := l.options.Manifest, l.options.Store
	identity, err := m.Lease(count)
	if err != nil {
		return 0, err
	}
	file, old := filePath(identity.IDLimit), l.files
	l.files = append(l.files, file) // It may come to exist even if writing it fails.
	if err := l.writeFile(ctx, file, identity); errors.Is(err, fs.ErrExist) {
		return 0, l.lose(file)
	} else if err != nil {
		return 0, err
	}
	// A server that renewed to another number created another name, so look for it. Only numbers
	// above lastRecorded count: a server below will see this file and stop, and a file below may be an old
	// one of ours that a timed-out request wrote again.
	found, err := l.listFiles(ctx)
	if err != nil {
		return 0, err
	}
	for lease, other := range found {
		if lease > l.lastRecorded && !slices.Contains(l.files, other.Path) {
			return 0, errors.Join(l.lose(other.Path), st.Delete(ctx, file))
		}
	}
	location := ""
	if l.isShared() {
		location = st.Locate("")
	}
	if err := m.RecordLease(location); err != nil {
		return 0, err
	}
	// An older file does no harm, and is deleted next time.
	l.files = append(slices.DeleteFunc(old, func(name string) bool { return st.Delete(ctx, name) == nil }), file)
	l.lastRecorded = identity.IDLimit
	return l.lastRecorded, nil
}

func (l *Lease) lose(evidence string) error {
	l.lost = fmt.Errorf("another server has leased the store %s (see %s): each needs a store of its own", l.locate(""), l.locate(evidence))
	return l.lost
}

func (l *Lease) locate(name string) string { return l.options.Store.Locate(name) }
