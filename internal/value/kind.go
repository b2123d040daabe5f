package value

import "github.com/apache/arrow-go/v18/arrow"

// Kind groups the types that behave alike in expressions.
type Kind uint8

// The kinds of type.
const (
	KindNull Kind = iota
	KindBool
	KindInteger
	KindDecimal
	KindFloat
	KindString
	KindBinary
	KindDate
	KindTimestamp
	KindTime
	KindDuration
	KindOpaque // lists, maps, structs and calendar intervals: they can only be tested for null
)

// maxNarrowDigits is the greatest decimal precision that always fits an int64.
const maxNarrowDigits = 18

// KindOf returns the kind of a plain type.
func KindOf(t arrow.DataType) Kind {
	switch id := t.ID(); id {
	case arrow.NULL:
		return KindNull
	case arrow.BOOL:
		return KindBool
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64, arrow.UINT8, arrow.UINT16, arrow.UINT32, arrow.UINT64:
		return KindInteger
	case arrow.DECIMAL32, arrow.DECIMAL64, arrow.DECIMAL128, arrow.DECIMAL256:
		return KindDecimal
	case arrow.FLOAT16, arrow.FLOAT32, arrow.FLOAT64:
		return KindFloat
	case arrow.STRING:
		return KindString
	case arrow.BINARY, arrow.FIXED_SIZE_BINARY:
		return KindBinary
	case arrow.DATE32, arrow.DATE64:
		return KindDate
	case arrow.TIMESTAMP:
		return KindTimestamp
	case arrow.TIME32, arrow.TIME64:
		return KindTime
	case arrow.DURATION:
		return KindDuration
	}
	return KindOpaque
}

// Orderable reports whether a plain type's values have an order, and so bounds and keys.
func Orderable(t arrow.DataType) bool {
	k := KindOf(t)
	return k != KindNull && k != KindOpaque
}

// Family is equal for kinds that compare with each other, such as dates and timestamps.
func (k Kind) Family() Kind {
	switch k {
	case KindInteger, KindFloat:
		return KindDecimal
	case KindDate:
		return KindTimestamp
	}
	return k
}

// IsNumber reports whether k is integer, decimal or float.
func (k Kind) IsNumber() bool { return k.Family() == KindDecimal }
