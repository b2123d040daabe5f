package expr

import "flightd/internal/value"

// These names have moved to package value.
type (
	Value = value.Value
	Key   = value.Key
)

// These functions have moved to package value.
var (
	AppendKey   = value.AppendKey
	Compare     = value.Compare
	DecodeValue = value.Decode
	FloatValue  = value.Float
	OrderKeys   = value.OrderKeys
	Orderable   = value.Orderable
	Summarize   = value.Summarize
	TextValue   = value.Text
	ValueAt     = value.At
)
