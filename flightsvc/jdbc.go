package flightsvc

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/grpc/metadata"

	"flightd/internal/conform"
	"flightd/internal/vec"
)

// fromJava reports whether the caller may be the JDBC driver, which shows a dictionary's indices
// as its values, shows large unsigned integers as negative, and fails on string views, half floats
// and narrow decimals.
func fromJava(ctx context.Context) bool { return calledBy(ctx, "grpc-java") }

func calledBy(ctx context.Context, client string) bool {
	return slices.ContainsFunc(metadata.ValueFromIncomingContext(ctx, "user-agent"),
		func(agent string) bool { return strings.Contains(agent, client) })
}

// jdbcField returns a field with the same values, in a type that the JDBC driver reads.
func jdbcField(f arrow.Field) arrow.Field {
	f.Type, f.Metadata = jdbcType(vec.PlainOf(f)), arrow.Metadata{}
	if t, ok := f.Type.(arrow.DecimalType); ok {
		f.Metadata = flightsql.NewColumnMetadataBuilder().Precision(t.GetPrecision()).Scale(t.GetScale()).Metadata()
	}
	return f
}

var jdbcWidenings = map[arrow.Type]arrow.DataType{
	arrow.UINT8:   arrow.PrimitiveTypes.Int16,
	arrow.UINT16:  arrow.PrimitiveTypes.Int32,
	arrow.UINT32:  arrow.PrimitiveTypes.Int64,
	arrow.UINT64:  &arrow.Decimal128Type{Precision: 20},
	arrow.FLOAT16: arrow.PrimitiveTypes.Float32,
}

// jdbcType widens a plain type, at every depth. The driver has no UUIDs, so it gets their text.
func jdbcType(t arrow.DataType) arrow.DataType {
	if t == vec.UUID {
		return arrow.BinaryTypes.String
	}
	switch t := t.(type) {
	case arrow.DecimalType:
		if t.BitWidth() < 128 {
			return &arrow.Decimal128Type{Precision: t.GetPrecision(), Scale: t.GetScale()}
		}
	case *arrow.MapType:
		return arrow.MapOf(jdbcType(t.KeyType()), jdbcType(t.ItemType()))
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOf(t.Len(), jdbcType(t.Elem()))
	case *arrow.ListType:
		return arrow.ListOf(jdbcType(t.Elem()))
	case *arrow.StructType:
		fields := t.Fields()
		for i := range fields {
			fields[i].Type = jdbcType(fields[i].Type)
		}
		return arrow.StructOf(fields...)
	}
	return cmp.Or(jdbcWidenings[t.ID()], t)
}

// schemaFor returns the schema that rowsFor gives.
func schemaFor(ctx context.Context, schema *arrow.Schema) *arrow.Schema {
	if !fromJava(ctx) {
		return schema
	}
	fields := schema.Fields()
	for i, field := range fields {
		fields[i] = jdbcField(field)
	}
	return arrow.NewSchema(fields, nil)
}

// rowsFor returns a statement's rows in types that the caller reads.
func rowsFor(ctx context.Context, rows vec.Stream) (vec.Stream, error) {
	if !fromJava(ctx) {
		return rows, nil
	}
	fields := schemaFor(ctx, rows.Schema).Fields()
	if slices.EqualFunc(fields, rows.Schema.Fields(), func(a, b arrow.Field) bool { return arrow.TypeEqual(a.Type, b.Type) }) {
		return conform.WithFields(rows, fields), nil
	}
	return conform.Retype(rows, fields)
}

// parameterType returns the type to announce for a parameter that meets t. Other drivers send the
// types that they have. JDBC fills the announced one, and would cut an integer to its width and
// take milliseconds for any unit of time.
func parameterType(t arrow.DataType) arrow.DataType {
	switch id := t.ID(); {
	case arrow.IsInteger(id) && id != arrow.UINT64:
		return arrow.PrimitiveTypes.Int64
	case id == arrow.TIMESTAMP:
		return &arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: t.(*arrow.TimestampType).TimeZone}
	case id == arrow.TIME32 || id == arrow.TIME64:
		return arrow.FixedWidthTypes.Time32ms
	case id == arrow.DATE64:
		return arrow.FixedWidthTypes.Date32
	case id == arrow.FIXED_SIZE_BINARY && t != vec.UUID:
		return arrow.BinaryTypes.Binary
	case id == arrow.DURATION || id == arrow.NULL:
		return arrow.BinaryTypes.String
	}
	return jdbcField(arrow.Field{Type: t}).Type
}
