package txn

import (
	"context"

	"flightd/internal/auth"
	"flightd/internal/fault"
)

// Await prepares a read of a table on a server that may lag. It waits for minVersion, and catches up once if the
// read names a version that the server lacks, as a ticket from the primary may. Either may be nil.
func (m *Manager) Await(ctx context.Context, table string, minVersion, version *int64) error {
	if minVersion == nil && version == nil || m.Role == nil {
		return nil
	} else if _, err := Authorize(ctx, auth.Read, table); err != nil {
		return err
	}
	if minVersion != nil {
		if *minVersion < 0 {
			return fault.Invalid(`"min_version" must not be negative`)
		} else if err := m.Role.Await(ctx, table, *minVersion); err != nil {
			return err
		}
	}
	if head := m.Manifest.Catalog().Table(table); version != nil && (head == nil || head.Version < *version) {
		return m.Role.CatchUp(ctx)
	}
	return nil
}
