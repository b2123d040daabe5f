package sorter

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/budget"
	"flightd/internal/fault"
	"flightd/internal/parallel"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

var int64Type = arrow.PrimitiveTypes.Int64

func numbered(from, to int) arrow.Array {
	ids := make([]int64, 0, to-from)
	for id := from; id < to; id++ {
		ids = append(ids, int64(id))
	}
	return vec.NewFixed(int64Type, nil, ids)
}

func typesOf(b vec.Batch) (types []arrow.DataType) {
	for _, a := range b.Columns {
		types = append(types, a.DataType())
	}
	return types
}

// randomRows returns rows whose first column is their position, and keys on some of the others.
func randomRows(rng *rand.Rand, rows int) (b vec.Batch, keys []Key) {
	all := testgen.PlainTypes()
	b = vec.Batch{Rows: rows, Columns: []arrow.Array{numbered(0, rows)}}
	for wanted := 1 + rng.IntN(3); len(keys) < wanted; {
		t := all[rng.IntN(len(all))]
		if rng.IntN(4) == 0 {
			t = arrow.BinaryTypes.String
		}
		if b.Columns = append(b.Columns, testgen.Array(rng, t, rows)); value.KindOf(t) != value.KindOpaque {
			keys = append(keys, Key{len(b.Columns) - 1, rng.IntN(2) == 0, rng.IntN(2) == 0})
		}
	}
	if rng.IntN(4) == 0 {
		keys = append(keys, keys[0], Key{Column: 0})
	}
	return b, keys
}

func naiveCompare(b vec.Batch, keys []Key, i, j int32) int {
	for _, key := range keys {
		x, y := value.View(b.Columns[key.Column], int(i)), value.View(b.Columns[key.Column], int(j))
		order := value.Compare(x, y)
		if null := x.IsNull() || y.IsNull(); null && !key.NullsFirst || !null && key.Descending {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

// checkSorted requires distinct rows of the input, whose keys are those of a naive sort.
func checkSorted(t *testing.T, s *Sorter, input vec.Batch, limit int64) {
	t.Helper()
	want := vec.AppendRows(nil, input.Rows)
	slices.SortFunc(want, func(i, j int32) int { return naiveCompare(input, s.keys, i, j) })
	if limit >= 0 {
		want = want[:min(int(limit), len(want))]
	}
	seen := make([]bool, input.Rows)
	err := s.Each(func(b vec.Batch) error {
		ids := vec.Numbers[int32](b.Columns[0].Data())
		if b.Rows == 0 || b.Rows > len(want) || b.Rows > 1 && b.Bytes() > batchBytes {
			return fmt.Errorf("a batch has %d rows and %d bytes, with %d rows to go", b.Rows, b.Bytes(), len(want))
		}
		for i, id := range ids {
			if seen[id] || naiveCompare(input, s.keys, id, want[i]) != 0 {
				return fmt.Errorf("got row %d, want row %d or its equal", id, want[i])
			}
			seen[id] = true
		}
		want = want[b.Rows:]
		if !slices.Equal(testgen.Rows(b.Columns), testgen.Rows(input.Take(ids).Columns)) {
			return errors.New("the rows' values changed")
		}
		return nil
	})
	if err != nil || len(want) > 0 {
		t.Fatalf("types %v, keys %v, limit %d: %d rows are missing: %v", s.types, s.keys, limit, len(want), err)
	}
}

func newSorter(ctx context.Context, t *testing.T, types []arrow.DataType, keys []Key, limit int64, pools *budget.Budget, dir string) *Sorter {
	t.Helper()
	s, err := New(ctx, types, keys, limit, pools, dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if s.Close(); pools.Spillable.Used() != 0 {
			t.Errorf("%d bytes are still reserved", pools.Spillable.Used())
		}
	})
	return s
}

func TestRandomRowsSortAsANaiveSortDoes(t *testing.T) {
	dir := t.TempDir()
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			input, keys := randomRows(rng, rng.IntN(120))
			limit := []int64{-1, -1, 0, 1, rng.Int64N(20), rng.Int64N(150)}[rng.IntN(6)]
			s := newSorter(t.Context(), t, typesOf(input), keys, limit, budget.New(budget.MinBytes), dir)
			spills := rng.IntN(2) == 0
			for b := range input.Split(1+rng.IntN(60), batchBytes) {
				err := s.Add(b)
				if err == nil && spills && rng.IntN(3) == 0 {
					err = s.spill()
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			checkSorted(t, s, input, limit)
		})
	}
}

func TestConcurrentAddsSortAtEachSizeOfMemory(t *testing.T) {
	const rows = 6000
	rng := rand.New(rand.NewPCG(1, 0))
	// The padding makes the rows cost 6 MB.
	padding := array.MakeFromData(vec.NewData(&arrow.FixedSizeBinaryType{ByteWidth: 1000}, rows, nil, [][]byte{make([]byte, 1000*rows)}))
	input := vec.Batch{Rows: rows, Columns: []arrow.Array{numbered(0, rows), testgen.Array(rng, int64Type, rows), padding}}
	keys := []Key{{Column: 1, Descending: true}, {Column: 0}}
	want := vec.AppendRows(nil, rows)
	slices.SortFunc(want, func(i, j int32) int { return naiveCompare(input, keys, i, j) })
	// With the pool overdrawn, a sorter has so little memory that it merges in several passes.
	for _, c := range []struct {
		free, limit int64
		spills      bool
	}{{-100 << 20, -1, true}, {-100 << 20, 4000, true}, {-100 << 20, 100, false}, {0, -1, true}, {20 << 20, -1, false}} {
		pools := budget.New(budget.MinBytes)
		other := pools.Spillable.Reserve(t.Context(), budget.Spillable)
		other.Adjust(pools.Spillable.Size() - c.free)
		s := newSorter(t.Context(), t, typesOf(input), keys, c.limit, pools, t.TempDir())
		err := parallel.Each(t.Context(), 4, input.Split(300, batchBytes), func(_ context.Context, b vec.Batch) error { return s.Add(b) })
		if held, spills := s.memory.Held(), len(s.runs.runs) > 0; err != nil || spills != c.spills || held > max(c.free, pools.Spillable.Size()/8) {
			t.Fatalf("%+v: spills is %v, and %d bytes are held: %v", c, spills, held, err)
		}
		var got []int32
		err = s.Each(func(b vec.Batch) error {
			got = append(got, vec.Numbers[int32](b.Columns[0].Data())...)
			return nil
		})
		if err != nil || !slices.Equal(got, want[:min(s.limit, rows)]) {
			t.Errorf("%+v: the %d rows are not those of a naive sort: %v", c, len(got), err)
		}
		other.Release()
	}
}

func TestLongKeysThatDifferOnlyAtTheEnd(t *testing.T) {
	texts := array.NewStringBuilder(memory.DefaultAllocator)
	for _, end := range []string{"b", "", "a\x00", "a", "b"} {
		texts.Append(strings.Repeat("x", 600_000) + end)
	}
	input := vec.Batch{Rows: 5, Columns: []arrow.Array{numbered(0, 5), texts.NewArray()}}
	s := newSorter(t.Context(), t, typesOf(input), []Key{{Column: 1}}, -1, budget.New(budget.MinBytes), t.TempDir())
	if err := s.Add(input); err != nil {
		t.Fatal(err)
	}
	checkSorted(t, s, input, -1)
}

func TestManyRowsThatTieOnTheFirstKey(t *testing.T) {
	const rows = 2*taskRows + 1
	input := vec.Batch{Rows: rows, Columns: []arrow.Array{numbered(0, rows), vec.NewFixed(int64Type, nil, make([]int64, rows))}}
	s := newSorter(t.Context(), t, typesOf(input), []Key{{Column: 1}, {Column: 0, Descending: true}}, 500, budget.New(1<<30), t.TempDir())
	if err := s.Add(input); err != nil {
		t.Fatal(err)
	}
	var got []int32
	err := s.Each(func(b vec.Batch) error {
		got = append(got, vec.Numbers[int32](b.Columns[0].Data())...)
		return nil
	})
	if slices.Reverse(got); err != nil || !slices.Equal(got, vec.AppendRange(nil, rows-500, rows)) {
		t.Fatal(got, err)
	}
}

func TestAKeyWithNoOrderIsRefused(t *testing.T) {
	_, err := New(t.Context(), []arrow.DataType{arrow.ListOf(int64Type)}, []Key{{}}, -1, budget.New(budget.MinBytes), "")
	if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "has no order") {
		t.Fatal(err)
	}
}

func TestASpillThatFailsSaysSo(t *testing.T) {
	s := newSorter(t.Context(), t, []arrow.DataType{int64Type}, []Key{{}}, -1, budget.New(budget.MinBytes), filepath.Join(t.TempDir(), "gone"))
	err := errors.Join(s.Add(vec.Batch{Rows: 9, Columns: []arrow.Array{numbered(0, 9)}}), s.spill())
	if err == nil || !strings.Contains(err.Error(), "cannot spill rows") {
		t.Fatal(err)
	}
}

func TestCancellingStopsTheResult(t *testing.T) {
	const rows = 60_000
	ctx, cancel := context.WithCancel(t.Context())
	s := newSorter(ctx, t, []arrow.DataType{int64Type}, []Key{{Descending: true}}, -1, budget.New(1<<30), t.TempDir())
	input := vec.Batch{Rows: rows, Columns: []arrow.Array{numbered(0, rows)}}
	if err := s.Add(input); err != nil {
		t.Fatal(err)
	}
	batches := 0
	err := s.Each(func(vec.Batch) error {
		batches++
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) || batches != 1 || !errors.Is(s.Add(input), context.Canceled) {
		t.Fatalf("after %d batches: %v", batches, err)
	}
}
