package manifest

import (
	"slices"

	"flightd/internal/snapshot"
)

var recoveryKey = []byte("recovery")

// recovery is kept by a manifest that was restored from a backup and took over a store. The store may hold files
// that were committed after the backup, which must not pass for obsolete.
type recovery struct {
	// Floor is above every id that was used in the store before.
	Floor snapshot.FileID `cbor:"1,keyasint"`
	// Own lists the backup's files, in order. It is no range, because a file that was committed after the backup
	// may have got its id before it.
	Own []snapshot.FileID `cbor:"2,keyasint"`
}

// ProtectFiles durably protects every file id below the current lease, except those in own. No other call may be
// under way.
func (m *Manifest) ProtectFiles(own []snapshot.FileID) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	m.recovery = recovery{snapshot.FileID(m.identity.IDLimit), slices.Sorted(slices.Values(own))}
	return m.put(recoveryKey, m.recovery)
}

// IsProtected reports whether a file must never be deleted, as it may hold rows that were committed
// after the backup that the manifest came from.
func (m *Manifest) IsProtected(id snapshot.FileID) bool {
	_, own := slices.BinarySearch(m.recovery.Own, id)
	return id < m.recovery.Floor && !own
}
