package manifest

import (
	"slices"
	"sync"

	"flightd/internal/commitlog"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

const (
	firstIDLimit = 1
	// idsPerWrite is how many ids one write reserves.
	idsPerWrite = 1024
)

// Identity names a manifest, and bounds the ids that it has handed out.
type Identity struct {
	// Name is random. A manifest that is restored from a backup keeps it.
	Name string `cbor:"1,keyasint"`
	// IDLimit is above every table and file id that was ever handed out.
	IDLimit uint64 `cbor:"2,keyasint"`
	// LeaseToken and StoredLease tied a manifest of format 1 or 2 to a lease file. The first start clears them.
	LeaseToken  string `cbor:"3,keyasint,omitempty"`
	StoredLease uint64 `cbor:"4,keyasint,omitempty"`
	// Store is where the files were at the last start, unless they were in the data folder.
	Store string `cbor:"5,keyasint,omitempty"`
}

// ids is the range of ids that are reserved and not yet handed out.
type ids struct {
	sync.Mutex
	next, end uint64
}

// Identity returns the manifest's identity.
func (m *Manifest) Identity() Identity { return *m.identity.Load() }

// NewID returns an id for a table or a file. No server of the store ever returns the same.
func (m *Manifest) NewID() (uint64, error) {
	m.ids.Lock()
	defer m.ids.Unlock()
	if err := m.Primary(); err != nil {
		return 0, err
	} else if m.ids.next == m.ids.end || m.ids.next < m.firstID.Load() {
		if err := m.reserveIDs(m.Identity()); err != nil {
			return 0, certain(err)
		}
	}
	m.ids.next++
	return m.ids.next - 1, nil
}

// Begin is a primary's first write. It notes where the files are, and reserves the first ids.
func (m *Manifest) Begin(store string) error {
	m.ids.Lock()
	defer m.ids.Unlock()
	old := m.Identity()
	return m.reserveIDs(Identity{Name: old.Name, IDLimit: old.IDLimit, Store: store})
}

func (m *Manifest) reserveIDs(identity Identity) error {
	identity.IDLimit += idsPerWrite
	pieces, _, err := entries(identityKey, identity)
	if err != nil {
		return err
	}
	m.writing.Lock()
	defer m.writing.Unlock()
	// The server may have been deposed and have taken over again, since the caller read the identity.
	if first := identity.IDLimit - idsPerWrite; first < m.firstID.Load() {
		return commitlog.ErrNotPrimary
	} else if err := m.write(&batch{records: pieces}); err != nil {
		return err
	}
	m.identity.Store(&identity)
	m.ids.next, m.ids.end = identity.IDLimit-idsPerWrite, identity.IDLimit
	return nil
}

// checkNewFiles refuses files that were written under an earlier primary, and not committed then. A primary deletes
// those when it starts.
func (m *Manifest) checkNewFiles(catalog Catalog, change TableCommit) error {
	first, table := snapshot.FileID(m.firstID.Load()), catalog.ByID(change.Base.Table)
	for _, edit := range change.Edits {
		for _, file := range edit.Add {
			if file.ID < first && (table == nil || !table.Needs(file.ID)) {
				return fault.Conflict("another server was the primary since this write began; run it again")
			}
		}
	}
	return nil
}

// CountWrites gives a manifest without a log a new term, and has it call written after each later write. No other
// call may be under way.
func (m *Manifest) CountWrites(term string, written func(commitlog.Position)) {
	m.position.Store(&commitlog.Position{Slot: m.Position().Slot, Term: term})
	m.written = written
}

// recovery is kept by a manifest of format 2 that was restored over the store of its backup's server. That store may
// hold files that were committed after the backup, which must not pass for obsolete.
type recovery struct {
	// Floor is above every id that was used in the store before.
	Floor snapshot.FileID `cbor:"1,keyasint"`
	// Own lists the backup's files, in order.
	Own []snapshot.FileID `cbor:"2,keyasint"`
}

// IsProtected reports whether a file must never be deleted. See recovery.
func (m *Manifest) IsProtected(id snapshot.FileID) bool {
	r := m.recovery.Load()
	_, own := slices.BinarySearch(r.Own, id)
	return id < r.Floor && !own
}
