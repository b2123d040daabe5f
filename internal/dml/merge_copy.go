package dml

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/conform"
	"flightd/internal/conform/cast"
	"flightd/internal/dml/clause"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// checkStar refuses a * that seems to pair the columns by position. By name it would write other rows, with no error.
func (m *merge) checkStar(c clause.Clause) error {
	if !c.Star {
		return nil
	}
	for at, from := range m.sources {
		if c.Bare && (from != at || len(m.sources) != len(m.source.schema.Columns)) {
			return errors.New("with no columns listed, the source must have those of the table, in their order; add BY NAME to take those that both have")
		}
	}
	const advice = "name the source's columns like the table's, or list the columns and their values"
	for _, k := range m.keys {
		if c.Action == clause.Insert && m.sources[m.scope.Position(k.Table.Leaf.Column)] < 0 {
			return fmt.Errorf("* pairs columns by name, and the source has no %q, so new rows would have no key; %s", k.Table.Name, advice)
		}
	}
	if slices.Max(m.sources) < 0 {
		return fmt.Errorf("* pairs columns by name, and the source has none of the table's; %s", advice)
	}
	return nil
}

// copier gives values of the source the type of a table's column, by the rules of an upload.
type copier struct {
	// from is the position of the values in a joined row.
	from      int
	kept      keptFields
	schema    *arrow.Schema
	converter *conform.Converter
}

// newCopier returns a copier of values that have a plain type. With kept, they may lack fields that are not null.
func (m *merge) newCopier(from int, sent arrow.DataType, to snapshot.Column, kept keptFields) (_ *copier, err error) {
	to.Categories, to.Field.Type = nil, kept.nullable(to.Field.Type) // Writing the rows checks both.
	c := &copier{from: from, kept: kept, schema: arrow.NewSchema([]arrow.Field{{Name: to.Field.Name, Type: sent, Nullable: true}}, nil)}
	c.converter, err = conform.NewConverter(snapshot.NewSchema([]snapshot.Column{to}, arrow.Metadata{}), c.schema,
		conform.Options{PartitionBy: m.table.PartitionBy, MaxBytes: int64(m.txn.Memory.MaxBatchBytes())})
	return c, err
}

// convert takes the numbers that the rows have in the source, for errors.
func (c *copier) convert(values, numbers arrow.Array) (arrow.Array, error) {
	record := array.NewRecordBatch(c.schema, []arrow.Array{values}, int64(values.Len()))
	b, err := c.converter.ConvertNumbered(record, func(row int) int { return int(vec.Values[int64](numbers.Data())[row]) })
	if err != nil {
		return nil, err
	}
	return b.Columns[0], nil
}

// keptFields says which fields of a struct the source lacks, so that an updated row keeps them. It is nil for none.
type keptFields []struct {
	whole  bool
	within keptFields
}

func omittedFields(have, sent arrow.DataType) keptFields {
	haveStruct, isStruct := have.(*arrow.StructType)
	sentStruct, sendsStruct := sent.(*arrow.StructType)
	if !isStruct || !sendsStruct {
		return nil
	}
	targets, _ := cast.MatchNames(vec.Names(sentStruct.Fields()), vec.Names(haveStruct.Fields())) // The copier reports a mismatch.
	kept, keepsAny := make(keptFields, haveStruct.NumFields()), false
	for i := range kept {
		if at := slices.Index(targets, i); at < 0 {
			kept[i].whole = true
		} else {
			kept[i].within = omittedFields(haveStruct.Field(i).Type, sentStruct.Field(at).Type)
		}
		keepsAny = keepsAny || kept[i].whole || kept[i].within != nil
	}
	if !keepsAny {
		return nil
	}
	return kept
}

// nullable returns a struct type whose kept fields may be null.
func (k keptFields) nullable(t arrow.DataType) arrow.DataType {
	if k == nil {
		return t
	}
	fields := vec.Children(t)
	for i := range k {
		fields[i].Nullable, fields[i].Type = fields[i].Nullable || k[i].whole, k[i].within.nullable(fields[i].Type)
	}
	return arrow.StructOf(fields...)
}

// fill returns the sent values, with the kept fields of the old ones. A struct sent as null is null.
func (k keptFields) fill(sent, old arrow.Array) arrow.Array {
	if k == nil {
		return sent
	}
	fields := make([]arrow.ArrayData, len(k))
	for i, field := range k {
		child := vec.Child(old, []int{i})
		if !field.whole {
			child = field.within.fill(vec.Child(sent, []int{i}), child)
		}
		fields[i] = child.Data()
	}
	return array.MakeFromData(vec.NewData(old.DataType(), sent.Len(), vec.Validity(sent.Data()).Aligned(sent.Len()), nil, fields...))
}
