package expr

import (
	"flightd/internal/column"
	"flightd/internal/predicate"
	"flightd/internal/value"
)

// These names have moved.
type (
	Value     = value.Value
	Key       = value.Key
	Field     = column.Field
	Leaf      = column.Leaf
	Column    = column.Column
	Filter    = predicate.Filter
	Condition = predicate.Condition
	KeySet    = predicate.KeySet
)

// These functions have moved.
var (
	ColumnOf    = column.Of
	FindColumn  = column.Find
	Leaves      = column.Leaves
	Names       = column.Names
	OrderOf     = column.OrderOf
	Resolve     = column.Resolve
	NewKeySet   = predicate.NewKeySet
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

// These constants have moved.
const (
	And    = predicate.And
	Or     = predicate.Or
	Within = predicate.Within
	Opaque = predicate.Opaque
)
