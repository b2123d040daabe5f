package snapshot

import (
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"
)

func TestLiveInWithFewRowsLeftOrFewDeleted(t *testing.T) {
	const first = 1<<16 - 2
	file, some := &File{Rows: 1 << 17}, roaring.BitmapOf(0, first+1, first+3, first+9)
	require.Equal(t, []int32{1, 3}, file.Only(some).LiveIn(first, 1, 9))
	require.Equal(t, []int32{}, file.Only(some).LiveIn(first, 4, 9))
	require.Equal(t, []int32{1, 3, 9}, file.Only(some).LiveIn(first, 1, 5000))
	require.Equal(t, []int32{}, file.Only(some).LiveIn(first, 10, 5000))
	require.Equal(t, []int32{2, 4, 5, 6, 7, 8}, file.Without(some).LiveIn(first, 1, 9))
}
