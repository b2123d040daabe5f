package snapshot

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr"
)

// Caveat says what in a file's column could mislead another engine.
type Caveat struct {
	Column int32 `cbor:"1,keyasint"`
	// BeyondMicros says that it has a time that 64 bits of microseconds cannot hold.
	BeyondMicros bool `cbor:"2,keyasint,omitempty"`
	// Coarseness is that of the type that it was written with.
	Coarseness int32 `cbor:"3,keyasint,omitempty"`
}

// Coarseness falls whenever a column, or a struct field in it, is widened to finer fractions.
// It is 0 where none can be. The numbers are stored, so they never change.
func Coarseness(field expr.Field) (total int32) {
	const aboveAnyScale = 77
	for _, node := range field.Nodes() {
		switch t := node.Type.(type) {
		case *arrow.Float16Type:
			total += 2
		case *arrow.Float32Type:
			total++
		case arrow.DecimalType:
			total += aboveAnyScale - t.GetScale()
		}
	}
	return total
}
