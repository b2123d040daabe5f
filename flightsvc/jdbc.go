package flightsvc

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/grpc/metadata"

	"flightd/internal/sql"
	"flightd/internal/table"
	"flightd/internal/vec"
)

// fromJava reports whether the caller may be the JDBC driver, which shows a dictionary's indices
// as its values, and fails on string views, half floats and narrow decimals.
func fromJava(ctx context.Context) bool { return calledBy(ctx, "grpc-java") }

func calledBy(ctx context.Context, client string) bool {
	return slices.ContainsFunc(metadata.ValueFromIncomingContext(ctx, "user-agent"),
		func(agent string) bool { return strings.Contains(agent, client) })
}

// jdbcField returns a field with the same values, in a type that the JDBC driver reads.
func jdbcField(f arrow.Field) arrow.Field {
	f.Type, f.Metadata = vec.Plain(f.Type), arrow.Metadata{}
	switch t := f.Type.(type) {
	case *arrow.Float16Type:
		f.Type = arrow.PrimitiveTypes.Float32
	case arrow.DecimalType:
		f.Metadata = flightsql.NewColumnMetadataBuilder().Precision(t.GetPrecision()).Scale(t.GetScale()).Metadata()
		if t.BitWidth() < 128 {
			f.Type = &arrow.Decimal128Type{Precision: t.GetPrecision(), Scale: t.GetScale()}
		}
	}
	return f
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
func rowsFor(ctx context.Context, rows table.Source) (table.Source, error) {
	if !fromJava(ctx) {
		return rows, nil
	}
	fields := schemaFor(ctx, rows.Schema).Fields()
	if slices.EqualFunc(fields, rows.Schema.Fields(), func(a, b arrow.Field) bool { return arrow.TypeEqual(a.Type, b.Type) }) {
		return sql.Relabel(rows, fields), nil
	}
	return sql.Retype(rows, fields)
}

// parameterType returns the type to announce for a parameter that meets t. Other drivers send the
// types that they have. JDBC fills the announced one, and would cut an integer to its width and
// take milliseconds for any unit of time.
func parameterType(t arrow.DataType) arrow.DataType {
	switch id := t.ID(); {
	case arrow.IsInteger(id):
		return arrow.PrimitiveTypes.Int64
	case id == arrow.TIMESTAMP:
		return &arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: t.(*arrow.TimestampType).TimeZone}
	case id == arrow.TIME32 || id == arrow.TIME64:
		return arrow.FixedWidthTypes.Time32ms
	case id == arrow.DATE64:
		return arrow.FixedWidthTypes.Date32
	case id == arrow.FIXED_SIZE_BINARY:
		return arrow.BinaryTypes.Binary
	case id == arrow.DURATION || id == arrow.NULL:
		return arrow.BinaryTypes.String
	}
	return jdbcField(arrow.Field{Type: t}).Type
}
