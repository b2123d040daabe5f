package datafile

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func TestOnlyLargeFilesHaveSumsInTheManifest(t *testing.T) {
	ones := func(n int) vec.Batch { return batchOf(vec.NewFixed(number.Int64, nil, slices.Repeat([]int64{1}, n))) }
	st := &oneFile{}
	small := write(t, st, ones(minSumRows-1))
	require.True(t, small.Stats.Columns[0].Sum.IsNull())
	require.Equal(t, value.Int(minSumRows-1), open(t, st, small).Groups()[0].Stats.Columns[0].Sum)

	large := write(t, st, ones(minSumRows-1), ones(1))
	require.Equal(t, value.Int(minSumRows), large.Stats.Columns[0].Sum)
	require.NoError(t, Verify(t.Context(), st, large))
	large.Stats.Columns[0].Sum = value.Int(7)
	require.ErrorIs(t, Verify(t.Context(), st, large), fault.ErrCorrupt)
}
