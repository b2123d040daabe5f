package aggregate

import (
	"math/bits"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// An accumulator holds one kind of state for all the groups of a table, in slices by group number.
//
// Take avg(x). Its call has two accumulators, a counter and a sum. For each batch, update adds every row to its
// group's element. To combine two tables, one saves its states as arrays, which may go to disk, and the other merges
// them. At the end the call's plan divides the saved sums by the saved counts.
type accumulator interface {
	// grow makes room for this many groups in all. New groups are empty.
	grow(groups int)
	// update takes in rows. The arguments have no nulls, and may not be kept.
	update(rows *assignment, args []vec.Column)
	// save returns a copy of some groups' states.
	save(groups []int32) []arrow.Array
	// merge takes in saved states, as update takes in rows.
	merge(rows *assignment, state []arrow.Array)
	// size returns the bytes in use.
	size() int
}

// stateKind makes accumulators.
type stateKind struct {
	// name is equal for kinds that make the same state from the same arguments.
	name string
	// types are those of the saved arrays.
	types []arrow.DataType
	make  func() accumulator
}

// extend lengthens a slice to n elements with zeros. Its capacity is a power of two, so all the slices of a table
// double at the same time, which table.sizeAfter can foresee.
func extend[T any](s []T, n int) []T {
	if n > cap(s) {
		s = append(make([]T, 0, capacityFor(n)), s...)
	}
	return s[:n]
}

func capacityFor(n int) int { return 1 << bits.Len(uint(max(n, 8)-1)) }

func sizeOf[T any](s []T) int {
	var element T
	return cap(s) * int(unsafe.Sizeof(element))
}

var (
	int64Type   arrow.DataType = arrow.PrimitiveTypes.Int64
	float64Type arrow.DataType = arrow.PrimitiveTypes.Float64
)
