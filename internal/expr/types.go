package expr

import "github.com/apache/arrow-go/v18/arrow"

// class groups the types that behave alike in expressions.
type class uint8

const (
	classNull class = iota
	classBool
	classInteger
	classDecimal
	classFloat
	classString
	classBinary
	classDate
	classTimestamp
	classTime
	classDuration
	classOpaque // lists, maps, structs and calendar intervals: null or not, and nothing more
)

const secondsPerDay = 86400

// maxNarrowDigits is the greatest decimal precision that always fits an int64.
const maxNarrowDigits = 18

func classOf(t arrow.DataType) class {
	switch id := t.ID(); id {
	case arrow.NULL:
		return classNull
	case arrow.BOOL:
		return classBool
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64, arrow.UINT8, arrow.UINT16, arrow.UINT32, arrow.UINT64:
		return classInteger
	case arrow.DECIMAL32, arrow.DECIMAL64, arrow.DECIMAL128, arrow.DECIMAL256:
		return classDecimal
	case arrow.FLOAT16, arrow.FLOAT32, arrow.FLOAT64:
		return classFloat
	case arrow.STRING:
		return classString
	case arrow.BINARY, arrow.FIXED_SIZE_BINARY:
		return classBinary
	case arrow.DATE32, arrow.DATE64:
		return classDate
	case arrow.TIMESTAMP:
		return classTimestamp
	case arrow.TIME32, arrow.TIME64:
		return classTime
	case arrow.DURATION:
		return classDuration
	}
	return classOpaque
}

// Orderable reports whether a plain type's values have an order, and so bounds and keys.
func Orderable(t arrow.DataType) bool {
	c := classOf(t)
	return c != classNull && c != classOpaque
}

// unit is what the integers stored for a type count: each is worth step / 10^scale.
// Dates, times and durations are all measured in seconds, so that any two units compare.
type unit struct {
	step  int64
	scale int32
}

func unitOf(t arrow.DataType) unit {
	switch t := t.(type) {
	case *arrow.Date32Type:
		return unit{secondsPerDay, 0}
	case *arrow.Date64Type:
		return unit{1, 3}
	case arrow.DecimalType:
		return unit{1, t.GetScale()}
	case arrow.TemporalWithUnit:
		return unit{1, 3 * int32(t.TimeUnit())}
	}
	return unit{1, 0}
}

func (u unit) value(stored int64) Value { return exact(stored*u.step, u.scale) }

func bitWidth(t arrow.DataType) int { return t.(arrow.FixedWidthDataType).BitWidth() }
