package datafile

import (
	"encoding/binary"

	"flightd/internal/column"

	"github.com/apache/arrow-go/v18/arrow"
)

// simpleTypes holds the plain types without parameters, which every open file shares.
var simpleTypes = func() map[arrow.Type]arrow.DataType {
	number, fixed := arrow.PrimitiveTypes, arrow.FixedWidthTypes
	types := map[arrow.Type]arrow.DataType{}
	for _, t := range []arrow.DataType{
		arrow.Null, fixed.Boolean, arrow.BinaryTypes.String, arrow.BinaryTypes.Binary,
		number.Int8, number.Int16, number.Int32, number.Int64,
		number.Uint8, number.Uint16, number.Uint32, number.Uint64,
		fixed.Float16, number.Float32, number.Float64, fixed.Date32, fixed.Date64,
		fixed.MonthInterval, fixed.DayTimeInterval, fixed.MonthDayNanoInterval,
	} {
		types[t.ID()] = t
	}
	return types
}()

// appendType appends a plain type: its arrow.Type, and then its parameters. An IPC schema would
// be ten times the size, and slower to open.
func appendType(dst []byte, t arrow.DataType) []byte {
	dst = appendUints(dst, int(t.ID()))
	switch t := t.(type) {
	case arrow.DecimalType:
		return binary.AppendVarint(appendUints(dst, int(t.GetPrecision())), int64(t.GetScale()))
	case *arrow.TimestampType:
		return appendSized(appendUints(dst, int(t.Unit)), t.TimeZone)
	case arrow.TemporalWithUnit:
		return appendUints(dst, int(t.TimeUnit()))
	case *arrow.FixedSizeBinaryType:
		return appendUints(dst, t.ByteWidth)
	case *arrow.FixedSizeListType:
		return appendType(appendUints(dst, int(t.Len())), t.Elem())
	case *arrow.MapType:
		return appendType(appendType(dst, t.KeyType()), t.ItemType())
	case *arrow.ListType:
		return appendType(dst, t.Elem())
	case *arrow.StructType:
		dst = appendUints(dst, t.NumFields())
		for _, field := range t.Fields() {
			dst = appendType(appendSized(dst, field.Name), field.Type)
		}
	}
	return dst
}

// readType undoes appendType. Go makes the calls in an expression from left to right.
func readType(src *cursor) arrow.DataType {
	switch id := arrow.Type(src.uint()); id {
	case arrow.DECIMAL32:
		return &arrow.Decimal32Type{Precision: int32(src.uint()), Scale: int32(src.int())}
	case arrow.DECIMAL64:
		return &arrow.Decimal64Type{Precision: int32(src.uint()), Scale: int32(src.int())}
	case arrow.DECIMAL128:
		return &arrow.Decimal128Type{Precision: int32(src.uint()), Scale: int32(src.int())}
	case arrow.DECIMAL256:
		return &arrow.Decimal256Type{Precision: int32(src.uint()), Scale: int32(src.int())}
	case arrow.TIMESTAMP:
		return &arrow.TimestampType{Unit: arrow.TimeUnit(src.uint()), TimeZone: string(src.sized())}
	case arrow.TIME32:
		return &arrow.Time32Type{Unit: arrow.TimeUnit(src.uint())}
	case arrow.TIME64:
		return &arrow.Time64Type{Unit: arrow.TimeUnit(src.uint())}
	case arrow.DURATION:
		return &arrow.DurationType{Unit: arrow.TimeUnit(src.uint())}
	case arrow.FIXED_SIZE_BINARY:
		return &arrow.FixedSizeBinaryType{ByteWidth: src.uint()}
	case arrow.FIXED_SIZE_LIST:
		return arrow.FixedSizeListOf(int32(src.uint()), readType(src))
	case arrow.MAP:
		return arrow.MapOf(readType(src), readType(src))
	case arrow.LIST:
		return arrow.ListOf(readType(src))
	case arrow.STRUCT:
		fields := make([]arrow.Field, src.uint())
		for i := range fields {
			fields[i] = nullable(string(src.sized()), readType(src))
		}
		return arrow.StructOf(fields...)
	default:
		return simpleTypes[id]
	}
}

// appendLineage appends the number of members, which is 0 for nil, and then the width and each member. It
// leaves out the physical names, which only other readers use.
func appendLineage(dst []byte, l *column.Lineage) []byte {
	if l == nil {
		return appendUints(dst, 0)
	}
	dst = appendUints(dst, len(l.Members), l.Width)
	for _, m := range l.Members {
		dst = appendLineage(binary.AppendVarint(dst, int64(m.Number)), m.Lineage)
	}
	return dst
}

// readLineage undoes appendLineage.
func readLineage(src *cursor) *column.Lineage {
	members := make([]column.Member, src.uint())
	if len(members) == 0 {
		return nil
	}
	l := &column.Lineage{Width: src.uint(), Members: members}
	for i := range members {
		members[i] = column.Member{Number: int32(src.int()), Lineage: readLineage(src)}
	}
	return l
}
