package function_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/expr/function"
)

func TestTheCalendarAgreesWithPackageTime(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		span := int64(1) << (20 + rng.IntN(30))
		seconds := rng.Int64N(2*span) - span
		at := time.Unix(seconds, 0).UTC()
		isoYear, week := at.ISOWeek()
		for name, want := range map[string]int{
			"year": at.Year(), "month": int(at.Month()), "day": at.Day(), "doy": at.YearDay(), "dow": int(at.Weekday()),
			"isoyear": isoYear, "week": week, "hour": at.Hour(), "minute": at.Minute(), "second": at.Second(),
		} {
			part := function.Parts[name]
			start := part.Truncate(seconds)
			if part.Of(seconds) != int64(want) || part.Of(start) != int64(want) || start > seconds || part.Truncate(start-1) == start {
				require.Failf(t, "wrong part", "%s of %s is %d, from %d", name, at, part.Of(seconds), start)
			}
		}
		months := rng.IntN(100) - 50
		want := at.AddDate(0, months, 0)
		if want.Day() != at.Day() { // It ran over into the next month.
			want = want.AddDate(0, 0, -want.Day())
		}
		require.Equal(t, want.Unix(), function.AddMonths(seconds, int64(months)), "%s and %d months", at, months)
	}
}

func TestADivisorRoundsDown(t *testing.T) {
	for _, by := range []int64{1, 2, 3, 1000, 86_400, 1e9, 1e18, 1 << 62, math.MaxInt64} {
		for _, n := range []int64{0, 1, -1, by - 1, by, -by, -by - 1, math.MaxInt64 / by * by, math.MaxInt64, math.MinInt64} {
			want := new(big.Int).Div(big.NewInt(n), big.NewInt(by))
			require.Equal(t, want.Int64(), function.NewDivisor(by).Floor(n), "%d / %d", n, by)
		}
	}
}
