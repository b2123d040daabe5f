package datafile

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"flightd/internal/vec"
)

// leaf says how a flat Arrow type is stored.
type leaf struct {
	physical parquet.Type
	// width is the size of one stored value. It is 0 for booleans and byte arrays.
	width   int
	logical schema.LogicalType
	// convert is nil where Arrow's bytes are Parquet's.
	convert converter
}

// keepsUnit reports whether the stored integers are Arrow's, in whatever width.
func (l leaf) keepsUnit() bool {
	switch l.convert.(type) {
	case secondsAsMillis[int32], secondsAsMillis[int64], millisAsDays:
		return false
	}
	return true
}

// mapping chooses the leaves of a column.
type mapping func(arrow.DataType) leaf

// isFlat reports whether t is one Parquet leaf. Intervals are stored as structs.
func isFlat(t arrow.DataType) bool { return !arrow.IsNested(t.ID()) && intervalParts[t.ID()] == nil }

func as32(logical schema.LogicalType, convert converter) leaf {
	return leaf{parquet.Types.Int32, 4, logical, convert}
}

func as64(logical schema.LogicalType, convert converter) leaf {
	return leaf{parquet.Types.Int64, 8, logical, convert}
}

func asBytes(width int, logical schema.LogicalType, convert converter) leaf {
	return leaf{parquet.Types.FixedLenByteArray, width, logical, convert}
}

// standardLeaf is the mapping that other readers see: the nearest Parquet type.
func standardLeaf(t arrow.DataType) leaf {
	switch t := t.(type) {
	case *arrow.NullType:
		return as32(schema.NullLogicalType{}, nil)
	case *arrow.BooleanType:
		return leaf{physical: parquet.Types.Boolean}
	case *arrow.Float16Type:
		return asBytes(2, schema.Float16LogicalType{}, nil)
	case *arrow.Float32Type:
		return leaf{physical: parquet.Types.Float, width: 4}
	case *arrow.Float64Type:
		return leaf{physical: parquet.Types.Double, width: 8}
	case arrow.DecimalType:
		return decimalLeaf(t)
	case *arrow.Date32Type:
		return as32(schema.DateLogicalType{}, nil)
	case *arrow.Date64Type:
		return as32(schema.DateLogicalType{}, millisAsDays{})
	case *arrow.Time32Type:
		return as32(schema.NewTimeLogicalType(false, timeUnits[t.Unit]), toMillis[int32](t.Unit))
	case *arrow.Time64Type:
		return as64(schema.NewTimeLogicalType(false, timeUnits[t.Unit]), nil)
	case *arrow.TimestampType:
		return as64(schema.NewTimestampLogicalType(t.TimeZone != "", timeUnits[t.Unit]), toMillis[int64](t.Unit))
	case *arrow.DurationType:
		return as64(nil, nil)
	case *arrow.StringType:
		return leaf{physical: parquet.Types.ByteArray, logical: schema.StringLogicalType{}}
	case *arrow.FixedSizeBinaryType:
		return asBytes(t.ByteWidth, nil, nil)
	}
	if arrow.IsInteger(t.ID()) {
		return integerLeaf(t)
	}
	return leaf{physical: parquet.Types.ByteArray}
}

// rawLeaf is the mapping of an exact copy: it converts nothing.
func rawLeaf(t arrow.DataType) leaf {
	if l := standardLeaf(t); l.convert == nil {
		return l
	}
	return asBytes(vec.Width(t), nil, nil)
}

var timeUnits = [...]schema.TimeUnitType{
	arrow.Second:      schema.TimeUnitMillis,
	arrow.Millisecond: schema.TimeUnitMillis,
	arrow.Microsecond: schema.TimeUnitMicros,
	arrow.Nanosecond:  schema.TimeUnitNanos,
}

func toMillis[T integer](unit arrow.TimeUnit) converter {
	if unit == arrow.Second {
		return secondsAsMillis[T]{}
	}
	return nil
}

var smallIntegers = map[arrow.Type]converter{
	arrow.INT8: smallInteger[int8]{}, arrow.UINT8: smallInteger[uint8]{}, arrow.INT16: smallInteger[int16]{}, arrow.UINT16: smallInteger[uint16]{},
}

func integerLeaf(t arrow.DataType) leaf {
	var logical schema.LogicalType
	if t.ID() != arrow.INT32 && t.ID() != arrow.INT64 {
		logical = schema.NewIntLogicalType(int8(8*vec.Width(t)), arrow.IsSignedInteger(t.ID()))
	}
	if vec.Width(t) == 8 {
		return as64(logical, nil)
	}
	return as32(logical, smallIntegers[t.ID()])
}

func decimalLeaf(t arrow.DecimalType) leaf {
	logical := schema.NewDecimalLogicalType(t.GetPrecision(), t.GetScale())
	switch width := vec.Width(t); {
	case t.GetPrecision() <= 9:
		return as32(logical, decimalAsInteger[int32]{width / 4})
	case t.GetPrecision() <= 18:
		return as64(logical, decimalAsInteger[int64]{width / 8})
	default:
		size := int(pqarrow.DecimalSize(t.GetPrecision()))
		return asBytes(size, logical, decimalAsBytes{width, size})
	}
}

// arrowType returns the Arrow type that pqarrow stores as this physical type, bit for bit.
func (l leaf) arrowType() arrow.DataType {
	switch l.physical {
	case parquet.Types.Boolean:
		return arrow.FixedWidthTypes.Boolean
	case parquet.Types.Int32:
		return arrow.PrimitiveTypes.Int32
	case parquet.Types.Int64:
		return arrow.PrimitiveTypes.Int64
	case parquet.Types.Float:
		return arrow.PrimitiveTypes.Float32
	case parquet.Types.Double:
		return arrow.PrimitiveTypes.Float64
	case parquet.Types.ByteArray:
		return arrow.BinaryTypes.Binary
	}
	return &arrow.FixedSizeBinaryType{ByteWidth: l.width}
}

// toParquet returns the buffers of d's rows in the physical type, and whether they are exact.
func (l leaf) toParquet(arena *vec.Arena, d arrow.ArrayData) (buffers [][]byte, exact bool) {
	n := d.Len()
	switch id := d.DataType().ID(); {
	case id == arrow.NULL:
		return [][]byte{make([]byte, n*l.width)}, true
	case id == arrow.BOOL:
		return [][]byte{vec.Bits{Bytes: vec.Buffer(d, 1), Offset: d.Offset()}.Aligned(n)}, true
	case arrow.IsBinaryLike(id):
		return [][]byte{vec.Raw(vec.Offsets[int32](d)), vec.Buffer(d, 2)}, true
	case l.convert == nil:
		return [][]byte{vec.FixedBytes(d)}, true
	}
	stored := vec.Alloc[byte](arena, n*l.width)
	return [][]byte{stored}, l.convert.toParquet(stored, vec.FixedBytes(d))
}

// fromParquet returns the buffers of n rows of type t. Only a converter makes new ones.
func (l leaf) fromParquet(arena *vec.Arena, t arrow.DataType, n int, stored [][]byte) [][]byte {
	switch {
	case t.ID() == arrow.NULL:
		return nil
	case l.convert == nil:
		return stored
	}
	values := vec.Alloc[byte](arena, n*vec.Width(t))
	l.convert.fromParquet(values, stored[0][:n*l.width])
	return [][]byte{values}
}
