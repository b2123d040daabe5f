package dml

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/ingest"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/vec"
)

// upsert replaces the rows whose key is in a stream. Where the stream omits columns or struct
// fields, a matched row keeps them, so the rows to add are a join of the stream with the table.
type upsert struct {
	txn    *txn.Txn
	stream *ingest.Upload
	on     []string
	// sent holds the stream's fields, by the id of the column that each went to.
	sent map[int32]arrow.Field
}

func newUpsert(t *txn.Txn, stream *ingest.Upload, on []string, sent *arrow.Schema) *upsert {
	u, fields := &upsert{t, stream, on, map[int32]arrow.Field{}}, sent.Fields()
	for _, column := range stream.Columns() {
		if field, found := findField(fields, column.Field.Name); found {
			u.sent[column.ID] = field
		}
	}
	return u
}

// findField finds a field by its exact name, or else whatever the case.
func findField(fields []arrow.Field, name string) (arrow.Field, bool) {
	i := slices.IndexFunc(fields, func(f arrow.Field) bool { return f.Name == name })
	if i < 0 {
		i = slices.IndexFunc(fields, func(f arrow.Field) bool { return strings.EqualFold(f.Name, name) })
	}
	if i < 0 {
		return arrow.Field{}, false
	}
	return fields[i], true
}

// allowOmitted returns the table with the not-null columns and struct fields that a stream omits made
// nullable, so that the stream can be written for it. The result is never committed.
func allowOmitted(table *snapshot.Snapshot, sent []arrow.Field) *snapshot.Snapshot {
	if !table.Exists() {
		return table
	}
	columns, changed := slices.Clone(table.Schema.Columns), false
	for i := range columns {
		changed = makeNullable(&columns[i].Field, sent) || changed
	}
	if !changed {
		return table
	}
	return table.Apply(snapshot.Edit{Definition: table.WithSchema(snapshot.NewSchema(columns, table.Schema.Metadata))})
}

// makeNullable changes a field, or those within it, that are not among the sent ones. It reports whether it did.
func makeNullable(field *arrow.Field, sent []arrow.Field) (changed bool) {
	have, isStruct := field.Type.(*arrow.StructType)
	if field.Nullable && !isStruct {
		return false
	}
	match, found := findField(sent, field.Name)
	if !found {
		changed, field.Nullable = !field.Nullable, true
	} else if sentStruct, ok := vec.Plain(match.Type).(*arrow.StructType); ok && isStruct {
		children := have.Fields()
		for i := range children {
			changed = makeNullable(&children[i], sentStruct.Fields()) || changed
		}
		field.Type = arrow.StructOf(children...)
	}
	return changed
}

func (u *upsert) plan(ctx context.Context, tt *txn.TableTxn) (*txn.Statement, error) {
	view := tt.Snapshot()
	base := allowOmitted(view, slices.Collect(maps.Values(u.sent)))
	definition, err := u.stream.Fit(ctx, base)
	if err != nil {
		return nil, err
	}
	keyColumns, err := definition.Schema.FindColumns(u.on)
	if err != nil {
		return nil, err
	}
	keys, err := u.keyMatcher(ctx, snapshot.PlainFields(keyColumns))
	if err != nil {
		return nil, err
	}
	change := &rowChange{operation: snapshot.Upsert, matcher: keys, uploads: []*ingest.Upload{u.stream}}
	join := u.newJoin(definition.Schema, snapshot.PlainFields(keyColumns))
	if join.keepsAny() {
		matches, err := keys.MatchTable(ctx, view)
		if err != nil {
			return nil, err
		}
		for _, id := range slices.Sorted(maps.Keys(matches)) {
			join.matched = append(join.matched, view.File(id).Only(matches[id]))
		}
	}
	if len(join.matched) > 0 || base != view {
		if change.uploads[0], err = join.upload(ctx, view); err != nil {
			return nil, err
		}
	}

	s := change.checkedStatement(tt, definition.Properties.ConflictScope)
	s.Where, s.Upload = nil, change.uploads[0]
	if usualRules := s.Validate; view.Exists() && includesConcurrentRows(tt) {
		// The statement starts over if what it keeps, or should keep, has changed.
		s.Validate = func(ctx context.Context, other txn.Concurrent) error {
			switch err := usualRules(ctx, other); {
			case err != nil:
				return err
			case other.ChangesColumns(other.Before):
				return txn.Retriable(other.Conflict("changed the columns"))
			case !join.keepsAny():
				return nil
			}
			return txn.Retriable(other.CheckRows(ctx, change.matcher))
		}
	}
	return s, nil
}
