package datafile

import (
	"context"
	"errors"
	"slices"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
	"flightd/skip"
)

// Verify checks every byte of the file, and its statistics against its rows.
func Verify(ctx context.Context, st store.Store, f *snapshot.File) (err error) {
	defer fault.Recover(&err)
	r, err := Open(ctx, st, f)
	if err != nil {
		return err
	}
	if err := r.verifyHead(ctx, f); err != nil {
		return err
	}
	reader, run := r, GroupsPerRead(f, ExtentBytes)
	for g, group := range r.Groups() {
		if st.Remote() && g%run == 0 {
			reader = r.MergedRange(g, run, r.index.fields)
		}
		arrays, err := reader.Read(ctx, g, r.index.fields, Options{})
		if err != nil {
			return err
		}
		if !sameStats(group.Stats, skip.Collect(r.index.fields, vec.Batch{Rows: int(group.Rows), Columns: arrays})) {
			return r.damaged(groupName(g), "does not match its statistics")
		}
	}
	return r.verifyEntry(f)
}

// VerifyFooter checks a file's entry against its footer, and reads no rows.
func VerifyFooter(ctx context.Context, st store.Store, f *snapshot.File) error {
	r, err := Open(ctx, st, f)
	if err != nil {
		return err
	}
	return r.verifyEntry(f)
}

func (r *Reader) verifyEntry(f *snapshot.File) error {
	if f.Rows != r.index.rows() || f.Groups != len(r.Groups()) || !sameStats(f.Stats, r.index.stats()) {
		return r.damaged("its content", "does not match the manifest's statistics")
	}
	return nil
}

// verifyHead checks what scans never read, though other readers do.
func (r *Reader) verifyHead(ctx context.Context, f *snapshot.File) error {
	opening, bulk := make([]byte, len(magic)), make([]byte, max(f.Bytes-f.Footer.Bytes-r.index.end(), 0))
	if err := r.fetch(ctx, "its start", opening, 0); err != nil {
		return err
	}
	if err := r.fetch(ctx, "its footer", bulk, r.index.end()); err != nil {
		return err
	}
	if headChecksum(opening, bulk) != r.head {
		return r.damaged("its Parquet metadata", "fails its checksum")
	}
	switch err := r.fetch(ctx, "its end", opening[:1], f.Bytes); {
	case err == nil:
		return r.damaged("its footer", "has bytes after it")
	case errors.Is(err, fault.ErrCorrupt): // The file ends where it should.
		return nil
	default:
		return err
	}
}

// sameStats reports whether stored statistics are those that were computed. They may lack sums.
func sameStats(stored, computed *skip.Stats) bool {
	return stored != nil && stored.Rows == computed.Rows && slices.EqualFunc(stored.Columns, computed.Columns, func(a, b skip.Bounds) bool {
		if a.Sum.IsNull() {
			a.Sum = b.Sum
		}
		return a == b
	})
}
