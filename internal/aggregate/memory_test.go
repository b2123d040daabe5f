package aggregate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/aggregate/form"
	"flightd/internal/budget"
	"flightd/internal/vec"
)

// busyMemory returns a budget that leaves a query the least that it can have.
func busyMemory(t *testing.T) *budget.Budget {
	memory := budget.New(budget.MinBytes)
	memory.Spillable.Reserve(t.Context(), budget.Spillable).Adjust(2 * memory.Spillable.Size())
	return memory
}

// scrambled returns a row group's share of the numbers below a prime, in an order that repeats after that many rows.
func scrambled(rowGroup int, prime int64) vec.Column {
	return integerColumn(int64Type, int32Type, func(row int) int64 { return int64(rowGroup*rowGroupRows+row) * 7919 % prime })
}

// addAll adds row groups from two workers, and returns the most memory that the query held meanwhile.
func addAll(a *Aggregation, rowGroups int, rowGroup func(int) request) (peak int64, err error) {
	held := make([]int64, rowGroups)
	err = a.first.each(2, rowGroups, func(i int) error {
		defer func() { held[i] = a.memory.Held() }()
		return a.Add(rowGroup(i).Input)
	})
	return slices.Max(held), err
}

func TestManyGroupsAreRightInAnyMemory(t *testing.T) {
	const rowGroups, groups = 44, 300_007
	// The keys are too far apart for a direct index.
	spread := func(n int64) int64 { return n<<8 | n%3 }
	rowGroup := func(i int) request {
		key := integerColumn(int64Type, int64Type, func(row int) int64 { return spread(int64(i*rowGroupRows+row) * 7919 % groups) })
		return groupBy(key).with("count").with("sum", key).with("avg", key).with("max", key)
	}
	for name, memory := range map[string]*budget.Budget{"ample": budget.New(4 << 30), "small": budget.New(72 << 20), "busy": busyMemory(t)} {
		t.Run(name, func(t *testing.T) {
			others := memory.Spillable.Used()
			a := rowGroup(0).start(t, memory)
			peak, err := addAll(a, rowGroups, rowGroup)
			require.NoError(t, err)
			require.LessOrEqual(t, peak, max(2<<20, (memory.Spillable.Size()-others)*3/4))
			require.Equal(t, name != "ample", a.first.parts.refused.Load())
			seen, rows := make([]bool, groups), int64(0)
			require.NoError(t, a.Each(func(b vec.Batch) error {
				integers := func(column int) []int64 { return form.Integers(nil, vec.ColumnOf(b.Columns[column])) }
				counts, sums, means, maxima := integers(1), integers(2), vec.Values[float64](b.Columns[3].Data()), integers(4)
				for i, key := range integers(0) {
					if seen[key>>8] || sums[i] != key*counts[i] || means[i] != float64(key) || maxima[i] != key {
						return fmt.Errorf("group %d is repeated or wrong", key)
					}
					seen[key>>8], rows = true, rows+counts[i]
				}
				return nil
			}))
			require.NotContains(t, seen, false)
			require.EqualValues(t, rowGroups*rowGroupRows, rows)
			a.Close()
			require.Equal(t, others, memory.Spillable.Used())
		})
	}
}

func TestAPartitionThatDoesNotFitIsDividedAgain(t *testing.T) {
	const groups = 256
	texts, padding := make([]string, groups), strings.Repeat("x", 6000)
	// These keys all fall in one partition, as they would with 64 times as many.
	var keys []arrow.Array
	for i := 0; len(keys) < 64; i++ {
		for row := range texts {
			texts[row] = strconv.Itoa(i*groups+row) + padding
		}
		all := form.FromTexts(stringType, nil, texts)
		parts := partitionsOf(nil, groups, []vec.Column{vec.ColumnOf(all)}, 0)
		keys = append(keys, vec.Take(all, setBits(nil, vec.Bits{Bytes: form.Bitmap(groups, func(i int) bool { return parts[i] == 0 })}, groups)))
	}
	a, want, got := groupBy(vec.ColumnOf(keys[0])).start(t, busyMemory(t)), 0, 0
	defer a.Close()
	for i, key := range slices.Concat(keys, keys) {
		require.NoError(t, a.Add(Input{Rows: key.Len(), Keys: []vec.Column{vec.ColumnOf(key)}}))
		want += key.Len() * vec.Bit(i < len(keys))
	}
	require.NoError(t, a.Each(func(b vec.Batch) error { got += b.Rows; return nil }))
	require.Equal(t, want, got)
}

func TestCountDistinctSpills(t *testing.T) {
	rowGroup := func(i int) request { return groupBy().with("distinct", scrambled(i, 100_003)) }
	a := rowGroup(0).start(t, busyMemory(t))
	defer a.Close()
	peak, err := addAll(a, 20, rowGroup)
	require.NoError(t, err)
	require.LessOrEqual(t, peak, int64(2<<20))
	require.Equal(t, []string{"100003"}, resultRows(t, a))
}

func TestAMedianThatDoesNotFitIsRefused(t *testing.T) {
	for _, keys := range [][]vec.Column{nil, {randomDictionary(2)}} {
		r, memory := groupBy(keys...).with("median", amounts()), busyMemory(t)
		others := memory.Spillable.Used()
		a := r.start(t, memory)
		_, err := addAll(a, 40, func(int) request { return r })
		if err == nil {
			err = a.Each(func(vec.Batch) error { return nil })
		}
		require.ErrorContains(t, err, "median and quantile_cont keep all of a group's values in memory")
		a.Close()
		require.Equal(t, others, memory.Spillable.Used())
	}
}

func TestEachStopsEarly(t *testing.T) {
	stop := errors.New("stop")
	for _, want := range []error{stop, context.Canceled} {
		ctx, cancel := context.WithCancel(t.Context())
		a, err := New(ctx, []arrow.DataType{int64Type}, nil, busyMemory(t), t.TempDir())
		require.NoError(t, err)
		_, err = addAll(a, 12, func(i int) request { return groupBy(scrambled(i, 100_003)) })
		require.NoError(t, err)
		batches := 0
		require.ErrorIs(t, a.Each(func(vec.Batch) error {
			if batches++; errors.Is(want, stop) {
				return stop
			}
			cancel()
			return nil
		}), want)
		require.LessOrEqual(t, batches, a.workers)
		a.Close()
		cancel()
	}
}

func TestAFailureToSpillIsAnError(t *testing.T) {
	a, err := New(t.Context(), []arrow.DataType{int64Type}, nil, busyMemory(t), filepath.Join(t.TempDir(), "missing"))
	require.NoError(t, err)
	defer a.Close()
	_, err = addAll(a, 20, func(i int) request { return groupBy(scrambled(i, 1_000_003)) })
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestAFewKeysThatLieFarApartTakeLittleMemory(t *testing.T) {
	var set wordSet
	words := slices.Repeat([]int64{0, 1, 2, 500_000}, 2048)
	for range 3 {
		set.number(nil, words, make([]int32, len(words)))
		require.Less(t, set.size(), leastTableBytes)
	}
}
