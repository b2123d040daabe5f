package manifest

import (
	"log/slog"

	"flightd/internal/snapshot"
	"flightd/internal/space"
)

// Badger writes through mapped files, so a full disk would kill the process with SIGBUS. Any write may start a
// flush and a compaction, which copy the manifest's files. These bound the space that they need.
const minWorkBytes, maxWorkBytes = 4 << 20, 48 << 20

// makeRoom must be called before each write to Badger. It shrinks the reserve if the disk lacks room. The caller
// holds m.writing.
func (m *Manifest) makeRoom(bytes int64) error {
	if free, err := space.Free(m.dir); err != nil || free >= maxWorkBytes+bytes {
		return err
	}
	return m.options.Reserve.Release(m.dir, min(minWorkBytes+2*space.Used(m.dir), maxWorkBytes)+bytes)
}

// Writable returns why commits are refused, if the disk is nearly full.
func (m *Manifest) Writable() error { return space.Require(m.dir, 0) }

// checkSpace refuses a commit on a nearly full disk, unless it only removes tables or all their rows.
func (m *Manifest) checkSpace(changes []TableCommit, bytes int64) error {
	for _, change := range changes {
		for _, edit := range change.Edits {
			if edit.Operation != snapshot.Drop && edit.Operation != snapshot.Truncate {
				return space.Require(m.dir, bytes)
			}
		}
	}
	return nil
}

// RefillReserve grows the reserve back, as far as the disk has room.
func (m *Manifest) RefillReserve() { m.refill(maxWorkBytes) }

func (m *Manifest) refill(leave int64) {
	m.writing.Lock()
	defer m.writing.Unlock()
	if err := m.options.Reserve.Refill(m.dir, leave); err != nil {
		slog.Warn("the disk's reserve could not be filled", "error", err)
	}
}
