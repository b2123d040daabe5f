package datafile

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
	"flightd/internal/vec"
)

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAHugeValueIsCopiedOnceEachWay(t *testing.T) {
	const size = GroupBytes + 1<<20
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	var grown []byte
	oneCopy := allocatedBy(func() { grown = slices.Grow(grown, size) }) // With the race detector, Grow allocates twice.
	for _, value := range [][]byte{noise, bytes.Repeat(noise[:1<<10], size>>10)} {
		b := batchOf(array.MakeFromData(vec.NewData(arrow.BinaryTypes.Binary, 1, nil, [][]byte{vec.Raw([]int32{0, size}), value})))
		st := &oneFile{}
		f := write(t, st, b)
		var got []arrow.Array
		reading := allocatedBy(func() { got = read(t, open(t, st, f), 0, schemaOf(b).Fields()) })
		require.Less(t, reading, oneCopy+size/2)
		runtime.GC() // Twice, to empty the pool of encoders.
		runtime.GC()
		writing := allocatedBy(func() { write(t, st, b) })
		require.Less(t, writing-uint64(f.Bytes), oneCopy+size/2)
		require.True(t, array.Equal(b.Columns[0], got[0]))
	}
}

// listsOfNulls has rows of these lengths, each item of which counts 4 bytes as Parquet.
func listsOfNulls(lengths ...int32) vec.Batch {
	offsets := []int32{0}
	for i, length := range lengths {
		offsets = append(offsets, offsets[i]+length)
	}
	items := vec.Nulls(arrow.Null, int(offsets[len(lengths)])).Data()
	return batchOf(array.MakeFromData(vec.NewData(arrow.ListOf(arrow.Null), len(lengths), nil, [][]byte{vec.Raw(offsets)}, items)))
}

func TestRowGroupsCountTheLevelsOfNestedColumns(t *testing.T) {
	st := &oneFile{}
	var rows []int64
	for _, group := range open(t, st, write(t, st, listsOfNulls(1, GroupBytes/8, GroupBytes/8, 1, 1))).Groups() {
		rows = append(rows, group.Rows)
	}
	require.Equal(t, []int64{2, 3}, rows)
}

func TestANestedValueIsLimitedByMemory(t *testing.T) {
	b := listsOfNulls(1, GroupBytes/4)
	writeIn := func(memory int64) error {
		w, err := Create(t.Context(), &oneFile{}, 1, 2, schemaOf(b).Columns)
		require.NoError(t, err)
		w.MemoryBytes = memory
		return w.WriteGroup(b)
	}
	require.ErrorIs(t, writeIn(8*GroupBytes), fault.ErrExhausted)
	require.NoError(t, writeIn(9*GroupBytes))
}
