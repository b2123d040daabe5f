package rewrite_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/datafile"
	"flightd/internal/vec"
)

// Strings travel as codes until their column's codebook is full, and integers as narrow as their row group allows.
// So a part can hold a column in several forms.
func TestColumnsSurviveAChangeOfForm(t *testing.T) {
	const files, rows = 8, 1500
	for _, memory := range []int64{0, 1 << 20} {
		rng := rand.New(rand.NewPCG(1, uint64(memory)))
		tb := newTable(t, append([]arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Int64}, slices.Repeat([]arrow.DataType{arrow.BinaryTypes.String}, 4)...), 0)
		tb.env.MemoryBytes, tb.Properties.TargetFileBytes = memory, 16<<10
		for file := range files {
			n := []int{rows, rows, 7}[file%3] // Seven rows get no dictionary.
			few := texts(n, func(int) string { return strings.Repeat("a", rng.IntN(40)) }).Data()
			valid := vec.NewBitmap(n)
			for i := range valid {
				valid[i] = byte(rng.Uint32())
			}
			tb.append(
				ints(n, func(int) int64 { return rng.Int64N(1e6) }),
				ints(n, func(int) int64 { return -rng.Int64N(1 << (6 * file)) }),
				vec.NewArray(vec.NewData(few.DataType(), n, valid, [][]byte{vec.Buffer(few, 1), vec.Buffer(few, 2)})),
				texts(n, func(int) string { return fmt.Sprint("ever new ", file, rng.IntN(370)) }),
				texts(n, func(int) string { return strings.Repeat("longer ", 3*file+rng.IntN(2)) }),
				texts(n, func(int) string { return fmt.Sprint(rng.IntN(10 + 1e6*(file/4))) }),
			)
		}
		tb.delete(someRows(rng, slices.Collect(tb.Files())[:2], 0.3))
		want := tb.sortedRows()
		tb.optimize(full)
		require.Equal(t, want, tb.sortedRows())
		for f := range tb.Files() {
			require.NoError(t, datafile.Verify(t.Context(), tb.env.Store, f))
		}
	}
}
