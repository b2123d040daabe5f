package table

import (
	"context"
	"errors"
	"fmt"

	"flightd/internal/fault"
	"flightd/scan"
)

// expect returns a conflict if columns or rows have changed after a version, and otherwise the
// guard that they do not. With where, only matching rows count. Version 0 is the missing table.
func (d *draft) expect(ctx context.Context, version int64, where *scan.Matcher) (guard, error) {
	db, start := d.job.db, d.start
	since := fmt.Sprintf("after the expected version %d", version)
	unchanged := func(ctx context.Context, r rival) error {
		switch {
		case r.ChangesColumns(r.before):
			return r.conflict("changed the columns %s", since)
		case where != nil:
			return r.keepsRows(ctx, where)
		case r.ChangesRows():
			return r.conflict("changed rows %s", since)
		}
		return nil
	}
	switch {
	case version < 0:
		return nil, fault.Invalid("expected_version must not be negative")
	case start == nil && version > 0:
		return nil, noSuchTable(d.job.caller, d.job.catalog, d.base.Name)
	case start == nil:
	case version > start.Version:
		return nil, fault.Conflict("table %q is at version %d, before the expected version %d", start.Name, start.Version, version)
	case version < start.Changed.Version:
		changed := conflict(start.Name, start.Changed, "changed it "+since)
		if where == nil {
			return nil, changed
		}
		old, pin, err := db.manifest.At(start, version)
		if errors.Is(err, fault.ErrNotFound) {
			return nil, changed
		} else if err != nil {
			return nil, err
		}
		defer pin.Release()
		if err := db.follow(ctx, old, start.Version, []guard{unchanged}); err != nil {
			return nil, err
		}
	}
	return unchanged, nil
}
