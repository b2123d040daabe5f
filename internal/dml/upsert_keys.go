package dml

import (
	"context"
	"slices"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/scan"
)

// What a key, and each column of it, takes in a predicate.KeySet and its filter, beside two copies of its values.
const keyBytes, keyColumnBytes = 48, 112

// keyMatcher returns a matcher of the rows whose key is in the upload. It reads the keys from the
// upload's files whenever it needs them, so the transaction may unload them at any time between its uses.
func (u *upsert) keyMatcher(ctx context.Context, fields []column.Field) (*scan.Matcher, error) {
	for _, field := range fields {
		if !value.Orderable(field.Type) {
			return nil, fault.Invalid("column %q has type %s, which cannot be an upsert's key", field.Name, field.Type)
		}
	}
	t, files, query := u.txn, slices.Values(u.stream.Files), scan.Query{Fields: fields}
	valueBytes, err := t.Scanner.PlainBytes(ctx, files, query)
	if err != nil {
		return nil, err
	}
	bytes := u.stream.Rows*int64(keyBytes+len(fields)*keyColumnBytes) + 2*valueBytes
	none := predicate.NewKeySet(fields).Filter()
	m := t.Scanner.Matcher(none)
	m.Load = func(ctx context.Context) error {
		if m.Filter != none {
			return nil
		}
		if err := t.Reserve(ctx, bytes, func() { m.Filter = none }); err != nil {
			return err
		}
		keys := predicate.NewKeySet(fields)
		if err := t.Scanner.Run(ctx, files, query, func(b vec.Batch) error { return keys.Add(b.Columns) }); err != nil {
			return err
		}
		m.Filter = keys.Filter()
		return nil
	}
	return m, m.Load(ctx)
}
