package datafile

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"flightd/internal/snapshot"
)

const noFieldID = -1

// intervalParts gives the struct that stands for each kind of interval. Parquet's own INTERVAL is
// unsigned and has no nanoseconds.
var intervalParts = map[arrow.Type][]arrow.Field{
	arrow.INTERVAL_MONTHS:   {nullable("months", arrow.PrimitiveTypes.Int32)},
	arrow.INTERVAL_DAY_TIME: {nullable("days", arrow.PrimitiveTypes.Int32), nullable("milliseconds", arrow.PrimitiveTypes.Int32)},
	arrow.INTERVAL_MONTH_DAY_NANO: {
		nullable("months", arrow.PrimitiveTypes.Int32), nullable("days", arrow.PrimitiveTypes.Int32),
		nullable("nanoseconds", arrow.PrimitiveTypes.Int64),
	},
}

func nullable(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

// partsOf returns the fields of the Parquet group for a struct or an interval. A group cannot
// be empty.
func partsOf(t arrow.DataType) []arrow.Field {
	s, ok := t.(*arrow.StructType)
	switch {
	case !ok:
		return intervalParts[t.ID()]
	case s.NumFields() == 0:
		return []arrow.Field{nullable("empty", arrow.Null)}
	}
	return s.Fields()
}

// parquetSchema returns the schema that other readers see.
func parquetSchema(columns []snapshot.Column) (*schema.Schema, error) {
	nodes := make(schema.FieldList, len(columns))
	for i, column := range columns {
		var err error
		if nodes[i], err = node(nullable(column.Physical, column.Lineage.PhysicalType(column.Plain().Type)), column.ID); err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Field.Name, err)
		}
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, nodes, noFieldID)
	if err != nil {
		return nil, err
	}
	return schema.NewSchema(root), nil
}

// node returns the Parquet form of a field. INVARIANT: its leaves have the same levels as those
// that pqarrow gives to the result of toParquet.
func node(field arrow.Field, id int32) (schema.Node, error) {
	repetition := parquet.Repetitions.Required
	if field.Nullable {
		repetition = parquet.Repetitions.Optional
	}
	if field.Type.ID() == arrow.NULL {
		field.Type = arrow.BinaryTypes.String // As in the Delta log. The pages hold only levels, which suit any type.
	}
	if isFlat(field.Type) {
		l := standardLeaf(field.Type)
		return schema.NewPrimitiveNodeLogical(field.Name, repetition, l.logical, l.physical, l.width, id)
	}
	parts := partsOf(field.Type)
	switch t := field.Type.(type) {
	case *arrow.MapType:
		parts = []arrow.Field{t.KeyField(), t.ItemField()}
	case arrow.ListLikeType:
		parts = []arrow.Field{t.ElemField()}
	}
	children := make(schema.FieldList, len(parts))
	for i, child := range parts {
		var err error
		if children[i], err = node(child, noFieldID); err != nil {
			return nil, err
		}
	}
	switch field.Type.(type) {
	case *arrow.MapType:
		return schema.MapOf(field.Name, children[0], children[1], repetition, id)
	case arrow.ListLikeType:
		return schema.ListOfWithName(field.Name, children[0], repetition, id)
	}
	return schema.NewGroupNode(field.Name, repetition, children, id)
}

// topNode returns the top-level column that n is in.
func topNode(n schema.Node) schema.Node {
	for n.Parent().Parent() != nil {
		n = n.Parent()
	}
	return n
}

// descend follows a path through the fields of structs.
func descend(n schema.Node, path []int) schema.Node {
	for _, i := range path {
		n = n.(*schema.GroupNode).Field(i)
	}
	return n
}
