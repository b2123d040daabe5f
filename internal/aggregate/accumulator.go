package aggregate

import (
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
	// free ends its use.
	free()
}

// stateKind makes accumulators.
type stateKind struct {
	// name is equal for kinds that make the same state from the same arguments.
	name string
	// types are those of the saved arrays.
	types []arrow.DataType
	make  func() accumulator
}

var (
	int64Type   arrow.DataType = arrow.PrimitiveTypes.Int64
	float64Type arrow.DataType = arrow.PrimitiveTypes.Float64
)
