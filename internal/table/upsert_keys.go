package table

import (
	"context"
	"slices"

	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/vec"
	"flightd/scan"
)

// What a key, and each column of it, takes in an expr.KeySet and its filter, beside two copies of its values.
const keyBytes, keyColumnBytes = 48, 112

// keyMatcher returns a matcher of the rows whose key is in the upload. It reads the keys from the
// upload's files whenever it needs them, so the job may unload them at any time between its uses.
func (u *upload) keyMatcher(ctx context.Context, fields []expr.Field) (*scan.Matcher, error) {
	for _, field := range fields {
		if !expr.Orderable(field.Type) {
			return nil, fault.Invalid("column %q has type %s, which cannot be an upsert's key", field.Name, field.Type)
		}
	}
	j, files, query := u.job, slices.Values(u.files), scan.Query{Fields: fields}
	valueBytes, err := j.db.scanner.PlainBytes(ctx, files, query)
	if err != nil {
		return nil, err
	}
	bytes := u.rows*int64(keyBytes+len(fields)*keyColumnBytes) + 2*valueBytes
	none := expr.NewKeySet(fields).Filter()
	m := j.db.scanner.Matcher(none)
	m.Load = func(ctx context.Context) error {
		if m.Filter != none {
			return nil
		}
		// A commit checks all of a transaction's upserts, whose keys need not fit together.
		if !j.keyMemory.TryGrow(bytes) {
			j.unloadKeys()
			if err := j.keyMemory.Grow(ctx, bytes); err != nil {
				return err
			}
		}
		keys := expr.NewKeySet(fields)
		if err := j.db.scanner.Run(ctx, files, query, func(b vec.Batch) error { return keys.Add(b.Columns) }); err != nil {
			return err
		}
		m.Filter, j.unloads = keys.Filter(), append(j.unloads, func() { m.Filter = none })
		return nil
	}
	return m, m.Load(ctx)
}

// unloadKeys gives up the keys of all the job's upserts.
func (j *job) unloadKeys() {
	for _, unload := range j.unloads {
		unload()
	}
	j.unloads = nil
	j.keyMemory.Release()
}
