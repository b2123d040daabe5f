// Package testgen makes random plain arrays for property tests, and exact text to compare them by.
package testgen

import "github.com/apache/arrow-go/v18/arrow"

// PlainTypes returns every kind of plain type, nested ones included.
func PlainTypes() []arrow.DataType {
	number, fixed := arrow.PrimitiveTypes, arrow.FixedWidthTypes
	text := arrow.BinaryTypes.String
	point := Struct("x", number.Float64, "label", text)
	return []arrow.DataType{
		arrow.Null, fixed.Boolean,
		number.Int8, number.Int16, number.Int32, number.Int64,
		number.Uint8, number.Uint16, number.Uint32, number.Uint64,
		fixed.Float16, number.Float32, number.Float64,
		&arrow.Decimal32Type{Precision: 9, Scale: 2},
		&arrow.Decimal64Type{Precision: 18, Scale: 4},
		&arrow.Decimal128Type{Precision: 7, Scale: 0},
		&arrow.Decimal128Type{Precision: 12, Scale: 2},
		&arrow.Decimal128Type{Precision: 38, Scale: 10},
		&arrow.Decimal256Type{Precision: 76, Scale: 20},
		fixed.Date32, fixed.Date64, fixed.Time32s, fixed.Time32ms, fixed.Time64us, fixed.Time64ns,
		&arrow.TimestampType{Unit: arrow.Second},
		&arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: "Europe/Paris"},
		&arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
		&arrow.TimestampType{Unit: arrow.Nanosecond},
		fixed.Duration_s, fixed.Duration_ns,
		fixed.MonthInterval, fixed.DayTimeInterval, fixed.MonthDayNanoInterval,
		text, arrow.BinaryTypes.Binary,
		&arrow.FixedSizeBinaryType{ByteWidth: 3}, &arrow.FixedSizeBinaryType{ByteWidth: 16},
		arrow.ListOf(number.Int32), arrow.ListOf(arrow.ListOf(text)), arrow.ListOf(point), arrow.ListOf(arrow.Null),
		arrow.FixedSizeListOf(3, number.Float32), arrow.FixedSizeListOf(2, point),
		arrow.ListOf(arrow.FixedSizeListOf(2, fixed.Boolean)),
		arrow.MapOf(text, number.Int64), arrow.MapOf(number.Int32, arrow.ListOf(fixed.Duration_ms)),
		point, Struct("id", number.Int64, "at", point, "tags", arrow.ListOf(text), "nothing", arrow.Null),
	}
}

// Struct returns the plain struct type with the given names and types, which alternate.
func Struct(namesAndTypes ...any) *arrow.StructType {
	var fields []arrow.Field
	for i := 0; i < len(namesAndTypes); i += 2 {
		name, t := namesAndTypes[i].(string), namesAndTypes[i+1].(arrow.DataType)
		fields = append(fields, arrow.Field{Name: name, Type: t, Nullable: true})
	}
	return arrow.StructOf(fields...)
}
