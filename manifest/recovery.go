package manifest

import (
	"slices"

	"flightd/internal/snapshot"
)

var recoveryKey = []byte("recovery")

// recovery is what a manifest from a backup knows of a store that went on without it.
type recovery struct {
	// Floor is above every id that was used in the store before.
	Floor snapshot.FileID `cbor:"1,keyasint"`
	// Own lists the backup's files, in order. A range would not do: ids are drawn before commits.
	Own []snapshot.FileID `cbor:"2,keyasint"`
}

// Spare durably makes every id below the lease spared, except own. No other call may be under way.
func (m *Manifest) Spare(own []snapshot.FileID) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	m.recovery = recovery{snapshot.FileID(m.identity.Leased), slices.Sorted(slices.Values(own))}
	pieces, _, err := entries(recoveryKey, m.recovery)
	if err != nil {
		return err
	}
	return m.writeAll(pieces)
}

// Spares reports whether a file must never be deleted, as it may hold rows that were committed
// after the backup that the manifest came from.
func (m *Manifest) Spares(id snapshot.FileID) bool {
	_, own := slices.BinarySearch(m.recovery.Own, id)
	return id < m.recovery.Floor && !own
}
