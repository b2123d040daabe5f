package datafile

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// fitsMicros reports whether 64 bits of microseconds hold every timestamp and date64 in d.
// Other engines count time that way, and would round or lose the rest.
func fitsMicros(d arrow.ArrayData) bool {
	unit := arrow.Microsecond
	switch t := d.DataType().(type) {
	case *arrow.TimestampType:
		unit = t.Unit
	case *arrow.Date64Type:
		unit = arrow.Millisecond
	}
	if unit == arrow.Microsecond {
		for _, child := range d.Children() {
			if !fitsMicros(child) {
				return false
			}
		}
		return true
	}
	valid, nanos := vec.Validity(d), unit == arrow.Nanosecond
	limit := math.MaxInt64 / max(1, int64(unit.Multiplier()/arrow.Microsecond.Multiplier()))
	for row, v := range vec.Values[int64](d) {
		if (nanos && v%1000 != 0 || v > limit || v < -limit) && valid.Has(row) {
			return false
		}
	}
	return true
}
