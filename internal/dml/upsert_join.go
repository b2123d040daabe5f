package dml

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/column"
	"flightd/internal/conform/cast"
	"flightd/internal/conform/present"
	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/scan"
)

// An upsert's stream is joined with the matched rows a block at a time, and those are read for each block.
const (
	// blockShare is the part of the server's memory that a block may take, up to maxBlockBytes.
	blockShare    = 16
	maxBlockBytes = 512 << 20
	// joinedBytes is about how much of a block is copied to joined rows at once.
	joinedBytes = 16 << 20
)

// upsertJoin makes whole rows of an upsert that omits columns or struct fields.
type upsertJoin struct {
	*upsert
	schema *snapshot.Schema
	keys   []column.Field
	// kept says, for each of the schema's columns, what a matched row keeps of it.
	kept []keptParts
	// matched holds the table's rows that have a key of the stream.
	matched []*snapshot.File
}

// keptParts is what a stream omits of a column: all of it, or parts of a struct's fields.
type keptParts struct {
	all    bool
	fields []keptParts
}

func (k keptParts) any() bool { return k.all || k.fields != nil }

func omittedParts(have, sent arrow.DataType) (k keptParts) {
	haveStruct, isStruct := have.(*arrow.StructType)
	sentStruct, sendsStruct := vec.Plain(sent).(*arrow.StructType)
	if !isStruct || !sendsStruct {
		return k
	}
	k.fields = slices.Repeat([]keptParts{{all: true}}, haveStruct.NumFields())
	targets, _ := cast.MatchNames(vec.Names(sentStruct.Fields()), vec.Names(haveStruct.Fields())) // The upload has checked them.
	for i, target := range targets {
		if target >= 0 {
			k.fields[target] = omittedParts(haveStruct.Field(target).Type, sentStruct.Field(i).Type)
		}
	}
	if !slices.ContainsFunc(k.fields, keptParts.any) {
		k.fields = nil
	}
	return k
}

// fill returns the sent values, with the kept parts from the old ones. A struct sent as null is null.
func (k keptParts) fill(sent, old arrow.Array) arrow.Array {
	switch {
	case k.all:
		return old
	case k.fields == nil:
		return sent
	}
	fields := make([]arrow.ArrayData, len(k.fields))
	for i, parts := range k.fields {
		fields[i] = parts.fill(vec.Child(sent, []int{i}), vec.Child(old, []int{i})).Data()
	}
	return array.MakeFromData(vec.NewData(sent.DataType(), sent.Len(), vec.Validity(sent.Data()).Aligned(sent.Len()), nil, fields...))
}

func (u *upsert) newJoin(schema *snapshot.Schema, keys []column.Field) *upsertJoin {
	j := &upsertJoin{upsert: u, schema: schema, keys: keys, kept: make([]keptParts, len(schema.Columns))}
	for i := range j.kept {
		j.kept[i].all = true
	}
	for _, column := range u.stream.Columns() {
		sent, found := u.sent[column.ID]
		if !found { // The stream was written again, for a table with other column ids.
			sent, found = findField(slices.Collect(maps.Values(u.sent)), column.Field.Name)
		}
		if i, present := schema.Index(column.ID); present && found {
			j.kept[i] = omittedParts(schema.Fields()[i].Type, sent.Type)
		} else if present {
			j.kept[i].all = false
		}
	}
	return j
}

func (j *upsertJoin) keepsAny() bool { return slices.ContainsFunc(j.kept, keptParts.any) }

// upload writes the joined rows for the table.
func (j *upsertJoin) upload(ctx context.Context, table *snapshot.Snapshot) (*ingest.Upload, error) {
	presenter := present.New(j.schema.Columns, j.schema)
	joined, err := ingest.Write(ctx, j.txn, table, vec.Stream{Schema: presenter.Schema(), Each: func(yield func(arrow.RecordBatch) error) error {
		most, reserved := min(j.txn.Memory.Total()/blockShare, maxBlockBytes), int64(0)
		for files := j.stream.Files; len(files) > 0; {
			n, bytes := 1, files[0].PlainBytes
			for ; n < len(files) && bytes+files[n].PlainBytes <= most; n++ {
				bytes += files[n].PlainBytes
			}
			if more := min(bytes, most) - reserved; more > 0 {
				if err := j.txn.Reserve(ctx, more, func() {}); err != nil {
					return err
				}
				reserved += more
			}
			if err := j.joinBlock(ctx, table, files[:n], presenter.Yielding(yield)); err != nil {
				return err
			}
			files = files[n:]
		}
		return nil
	}}, j.stream.Options)
	if err != nil {
		return nil, err
	}
	joined.Copied = map[int32]bool{}
	for i, column := range j.schema.Columns {
		joined.Copied[column.ID] = j.kept[i].all
	}
	return joined, nil
}

// joinBlock emits a row for each matched row whose key is in some of the stream's files, and then
// the rows of those files that matched none.
func (j *upsertJoin) joinBlock(ctx context.Context, table *snapshot.Snapshot, files []*snapshot.File, emit func(vec.Batch) error) error {
	scanner, fields := j.txn.Scanner, j.schema.Fields()
	sentFields, keptFields := slices.Clone(j.keys), slices.Clone(j.keys)
	for i, field := range fields {
		if !j.kept[i].all {
			sentFields = append(sentFields, field)
		}
		if j.kept[i].any() {
			keptFields = append(keptFields, field)
		}
	}
	var parts []vec.Batch
	if err := scanner.Run(ctx, slices.Values(files), scan.Query{Fields: sentFields}, func(b vec.Batch) error {
		parts = append(parts, b)
		return nil
	}); err != nil {
		return err
	}
	block, keys := vec.ConcatBatches(parts), predicate.NewKeySet(j.keys)
	if err := keys.Add(block.Columns[:len(j.keys)]); err != nil {
		return err
	}
	block.Columns = block.Columns[len(j.keys):]

	// join puts together rows of the block and the kept columns of their old rows, or nulls.
	join := func(rows []int32, old []arrow.Array) error {
		sent, out := block.Take(rows).Columns, vec.Batch{Rows: len(rows), Columns: make([]arrow.Array, len(fields))}
		for i, kept := range j.kept {
			if !kept.all {
				out.Columns[i], sent = sent[0], sent[1:]
			}
			if kept.any() && old != nil {
				out.Columns[i], old = kept.fill(out.Columns[i], old[0]), old[1:]
			} else if kept.all {
				out.Columns[i] = vec.Nulls(fields[i].Type, len(rows))
			}
		}
		return emit(out)
	}
	found := make([]bool, block.Rows)
	if err := scanner.Run(ctx, slices.Values(j.matched), scan.Query{Fields: keptFields, Filter: keys.Filter()}, func(old vec.Batch) error {
		rows := keys.Rows(old.Columns[:len(j.keys)])
		// Old rows that share a key each get a copy of its values, so they are joined a few at a time.
		from, bytes := 0, int64(0)
		for i, row := range rows {
			found[row] = true
			if bytes += block.RangeBytes(int(row), int(row)+1); bytes >= joinedBytes || i == len(rows)-1 {
				if err := join(rows[from:i+1], old.Slice(from, i+1).Columns[len(j.keys):]); err != nil {
					return err
				}
				from, bytes = i+1, 0
			}
		}
		return nil
	}); err != nil {
		return err
	}
	var fresh []int32
	for row := range found {
		if !found[row] {
			fresh = append(fresh, int32(row))
		}
	}
	if err := j.checkNewRows(table); len(fresh) > 0 && err != nil {
		return err
	}
	for rows := range slices.Chunk(fresh, datafile.GroupRows) {
		if err := join(rows, nil); err != nil {
			return err
		}
	}
	return nil
}

// checkNewRows refuses to add rows if the stream omits a column that must have a value.
func (j *upsertJoin) checkNewRows(table *snapshot.Snapshot) error {
	for _, column := range table.Schema.Columns {
		if i, present := j.schema.Index(column.ID); present && j.kept[i].all && !column.Field.Nullable {
			return fault.Invalid("the upsert has a new key, and a new row needs column %q, which the table declares not null", column.Field.Name)
		}
	}
	return nil
}
