package predicate

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/value"
)

func TestRangesHoldEveryMember(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		points := make([]value.Value, random.IntN(30))
		for i := range points {
			points[i] = value.Int(random.Int64N(60))
		}
		set := combine(Or, []Set{Points(points, 0), Comparing(Comparison(random.IntN(8)), value.Int(random.Int64N(60)), 0)})
		if random.IntN(2) == 0 {
			set = set.Complement()
		}
		for _, most := range []int{1, 3, 100} {
			for n := range int64(64) {
				v, held, count := value.Int(n-2), false, 0
				for from, to := range set.Ranges(most) {
					held, count = held || value.Compare(from, v) <= 0 && (to.IsNull() || value.Compare(v, to) < 0), count+1
				}
				require.LessOrEqual(t, count, most)
				require.True(t, held == set.Has(v) || held && most < 100, "%v in %v, as %d ranges", v, set, most)
			}
		}
	}
}
