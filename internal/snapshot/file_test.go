package snapshot

import (
	"math/rand/v2"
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

func TestLiveRowsAgreeWithTheBitmap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		file, first, count := &File{Rows: 1 << 18, Deleted: roaring.New()}, random.Int64N(3<<16), random.Int64N(1<<13)
		for runs, longest := random.IntN(1<<random.IntN(15)), uint64(1)<<random.IntN(10); runs > 0; runs-- {
			from := random.Uint64N(1 << 18)
			file.Deleted.AddRange(from, from+1+random.Uint64N(longest))
		}
		file.Deleted.RunOptimize()
		live, some, liveOfSome, gap := []int32{}, []int32{}, []int32{}, 1<<random.IntN(10)
		for row := range int32(count) {
			isLive, picked := !file.Deleted.ContainsInt(int(first)+int(row)), random.IntN(gap) == 0
			if isLive {
				live = append(live, row)
			}
			if picked {
				some = append(some, row)
			}
			if isLive && picked {
				liveOfSome = append(liveOfSome, row)
			}
		}
		require.Equal(t, live, file.LiveIn(first, 0, count))
		require.Equal(t, liveOfSome, file.LiveAmong(first, some))
	}
}
