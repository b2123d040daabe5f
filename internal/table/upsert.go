package table

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// upsert replaces the rows whose key is in a stream. Where the stream omits columns or struct
// fields, a matched row keeps them, so the rows to add are a join of the stream with the table.
type upsert struct {
	stream *upload
	on     []string
	// sent holds the stream's fields, by the id of the column that each went to.
	sent map[int32]arrow.Field
}

func newUpsert(stream *upload, on []string, sent *arrow.Schema) *upsert {
	u := &upsert{stream, on, map[int32]arrow.Field{}}
	for _, column := range stream.columns {
		if field, found := findField(sent.Fields(), column.Field.Name); found {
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

// allowOmitted returns the table with the not-null columns that a stream omits made nullable, so
// that the stream can be written for it. The result is never committed.
func allowOmitted(table *snapshot.Snapshot, sent []arrow.Field) *snapshot.Snapshot {
	if !table.Exists() {
		return table
	}
	columns, changed := slices.Clone(table.Schema.Columns), false
	for i, column := range columns {
		if column.Field.Nullable {
			continue
		}
		if _, found := findField(sent, column.Field.Name); !found {
			columns[i].Field.Nullable, changed = true, true
		}
	}
	if !changed {
		return table
	}
	return table.Apply(snapshot.Edit{Definition: withSchema(table.Definition, snapshot.NewSchema(columns, table.Schema.Metadata))})
}

func (u *upsert) plan(ctx context.Context, d *draft) (*step, error) {
	view := d.view()
	base := allowOmitted(view, slices.Collect(maps.Values(u.sent)))
	definition, err := u.stream.fit(ctx, base)
	if err != nil {
		return nil, err
	}
	keyColumns, err := findColumns(definition.Schema, u.on)
	if err != nil {
		return nil, err
	}
	keys, err := u.stream.keyMatcher(ctx, plainFields(keyColumns))
	if err != nil {
		return nil, err
	}
	change := &rowChange{operation: snapshot.Upsert, matcher: keys, uploads: []*upload{u.stream}}
	join := u.newJoin(definition.Schema, plainFields(keyColumns))
	if join.keepsAny() {
		matches, err := keys.MatchTable(ctx, view)
		if err != nil {
			return nil, err
		}
		for _, id := range slices.Sorted(maps.Keys(matches)) {
			join.matched = append(join.matched, only(view.File(id), matches[id]))
		}
	}
	if len(join.matched) > 0 || base != view {
		if change.uploads[0], err = join.upload(ctx, view); err != nil {
			return nil, err
		}
	}

	s := change.guardedStep(d, definition.Properties.ConflictScope)
	s.where, s.sent = nil, change.uploads[0]
	if usualRules := s.guard; view.Exists() && d.catchesUp() {
		// The statement starts over if what it keeps, or should keep, has changed.
		s.guard = func(ctx context.Context, r rival) error {
			switch err := usualRules(ctx, r); {
			case err != nil:
				return err
			case r.ChangesColumns(r.before):
				return retriable{r.conflict("changed the columns")}
			case !join.keepsAny():
				return nil
			}
			err := r.keepsRows(ctx, change.matcher)
			if errors.Is(err, fault.ErrConflict) {
				return retriable{err}
			}
			return err
		}
	}
	return s, nil
}
