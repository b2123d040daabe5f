package aggregate

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flightd/internal/aggregate/form"
	"flightd/internal/budget"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// randomColumn returns n rows, which may come in runs, in a random encoding.
func randomColumn(rng *rand.Rand, t arrow.DataType, n, runRows int) vec.Column {
	a := testgen.Array(rng, t, n)
	if runRows > 1 {
		rows := make([]int32, n)
		for i := range rows {
			rows[i] = int32(i / runRows)
		}
		a = vec.Take(a, rows)
	}
	valid := vec.Validity(a.Data())
	switch encoding := rng.IntN(3); {
	case encoding == 0 && value.Orderable(t):
		entries := vec.Take(a, setBits(nil, vec.Bits{Bytes: form.Bitmap(n, valid.Has)}, n))
		entries = vec.Slice(entries, 0, min(entries.Len(), pick(rng, 2, 3, n)))
		codes := make([]uint16, n)
		for i := range codes {
			codes[i] = uint16(i / runRows * 7 % max(1, entries.Len()))
		}
		return vec.Column{Type: t, Values: vec.NewFixed(arrow.PrimitiveTypes.Uint16, valid.Aligned(n), codes), Entries: entries}
	case encoding == 1 && (value.KindOf(t) == value.KindDecimal || value.StoredAsInteger(t) && vec.Width(t) == 8):
		narrow := pick[arrow.DataType](rng, arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Int32, int64Type)
		integers, limit := slices.Clone(form.Integers(nil, vec.ColumnOf(a))), int64(math.MaxInt64)>>(64-8*vec.Width(narrow))
		for i := range integers {
			if integers[i] %= limit; t.ID() == arrow.UINT64 {
				integers[i] = max(integers[i], -integers[i])
			}
		}
		c := vec.Column{Type: t, Values: form.FromIntegers(narrow, valid.Aligned(n), integers)}
		if c.Narrow() && vec.Width(narrow) <= vec.Width(t) && (form.HasWords(t) || vec.Width(t) > 8) {
			return c
		}
	}
	return vec.ColumnOf(a)
}

// A question is a random aggregation. Its keys, arguments and filters name columns by position.
type question struct {
	types   []arrow.DataType
	keys    int
	calls   []Call
	args    [][]int
	filters []int
}

func randomQuestion(rng *rand.Rand) question {
	q := question{keys: pick(rng, 0, 1, 1, 2, 3)}
	for range q.keys + 2 {
		q.types = append(q.types, pick(rng, pick(rng, testgen.PlainTypes()...), pick(rng, testgen.PlainTypes()...), int64Type, arrow.DataType(arrow.BinaryTypes.String)))
	}
	columns := len(q.types)
	q.types = append(q.types, arrow.FixedWidthTypes.Boolean, arrow.FixedWidthTypes.Boolean)
	for range rng.IntN(9) {
		c := Call{Function: pick(rng, pick(rng, slices.Sorted(maps.Keys(functions))...), pick(rng, "sum", "avg", "count", "min")), Distinct: rng.IntN(5) == 0, Fraction: pick(rng, 0, 0.3, 0.75, 1)}
		var args []int
		for range 1 + vec.Bit(strings.HasPrefix(c.Function, "arg_")) - vec.Bit(c.Function == "count" && rng.IntN(2) == 0) {
			args = append(args, max(0, columns-rng.IntN(4)))
			c.Args = append(c.Args, q.types[args[len(args)-1]])
		}
		if _, err := c.Type(); err == nil {
			q.calls, q.args, q.filters = append(q.calls, c), append(q.args, args), append(q.filters, pick(rng, -1, -1, -1, columns, columns+1))
		}
	}
	return q
}

func (q question) input(b vec.Columns) Input {
	in := Input{Rows: b.Rows, Keys: b.Columns[:q.keys], Args: make([][]vec.Column, len(q.calls)), Filters: make([]vec.Column, len(q.calls))}
	for i := range q.calls {
		for _, at := range q.args[i] {
			in.Args[i] = append(in.Args[i], b.Columns[at])
		}
		if q.filters[i] >= 0 {
			in.Filters[i] = b.Columns[q.filters[i]]
		}
	}
	return in
}

// run adds each batch to one of some tables, and spills a table now and then.
func (q question) run(t *testing.T, rng *rand.Rand, batches []vec.Columns) (rows [][]cell, err error) {
	memory := budget.New(budget.MinBytes)
	a, err := New(t.Context(), q.types[:q.keys], q.calls, memory, t.TempDir())
	require.NoError(t, err)
	defer func() {
		a.Close()
		require.Zero(t, memory.Spillable.Used())
	}()
	passes := []*pass{a.first}
	for _, call := range a.calls {
		if call.distinct != nil {
			passes = append(passes, call.distinct.first)
		}
	}
	var workers errgroup.Group
	for _, b := range batches {
		pick(rng, passes...).scattering.Store(rng.IntN(2) == 0 && q.keys > 0)
		workers.Go(func() error { return a.Add(q.input(b)) })
		if rng.IntN(3) == 0 {
			continue
		}
		require.NoError(t, workers.Wait())
		if p := pick(rng, passes...); rng.IntN(8) == 0 && len(p.idle) > 0 && p.idle[0].groups.len() > 1 {
			require.NoError(t, p.spill(p.idle[0]))
		} else {
			p.put(newTable(p.keys, p.slots))
		}
	}
	require.NoError(t, workers.Wait())
	return q.results(a)
}

func (q question) results(a *Aggregation) (rows [][]cell, err error) {
	err = a.Each(func(b vec.Batch) error {
		for i, c := range q.calls {
			if want, _ := c.Type(); !arrow.TypeEqual(want, b.Columns[q.keys+i].DataType()) {
				return fmt.Errorf("%v gave %s", c, b.Columns[q.keys+i].DataType())
			}
		}
		for row := range b.Rows {
			rows = append(rows, rowAt(b.Columns, row))
		}
		return nil
	})
	return rows, err
}

func (q question) compareKeys(a, b []cell) int { return compareRows(a[:q.keys], b[:q.keys]) }

// groups returns the rows of each group, in the order of the keys.
func (q question) groups(batches []vec.Columns) (groups [][][]cell) {
	var rows [][]cell
	for _, b := range batches {
		plain := b.Plain(nil)
		for row := range b.Rows {
			rows = append(rows, rowAt(plain.Columns, row))
		}
	}
	if q.keys == 0 {
		return [][][]cell{rows}
	}
	slices.SortFunc(rows, q.compareKeys)
	for i, row := range rows {
		if i == 0 || q.compareKeys(rows[i-1], row) != 0 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], row)
	}
	return groups
}

func (q question) expect(call int, group [][]cell) expected {
	var taken [][]cell
	for _, row := range group {
		if filter := q.filters[call]; filter < 0 || row[filter].value.Bool() {
			var args []cell
			for _, at := range q.args[call] {
				args = append(args, row[at])
			}
			taken = append(taken, args)
		}
	}
	return naive(q.calls[call], taken)
}

// overflows reports whether some exact result is outside its type, or too near the edge to tell.
func (q question) overflows(groups [][][]cell) bool {
	for i, c := range q.calls {
		t, _ := c.Type()
		for _, group := range groups {
			switch want := q.expect(i, group); {
			case want.null:
			case c.Function == "sum" && !vec.IsFloat(t) && !value.RangeOf(t).Contains(want.value):
				return true
			case isTime(t) && want.tolerance > 0 && math.Abs(want.value.Float())/value.UnitOf(t).Value(1).Float() > 9e18:
				return true
			}
		}
	}
	return false
}

func TestResultsEqualANaiveImplementation(t *testing.T) {
	for seed := range *seeds {
		rng := rand.New(rand.NewPCG(seed, 0))
		q := randomQuestion(rng)
		batches := make([]vec.Columns, rng.IntN(6))
		for i := range batches {
			batches[i].Rows = pick(rng, 0, 1, 7, 40, 150)
			if seed%10 == 0 {
				batches[i].Rows += rng.IntN(2) * leastScatterRows
			}
			runRows := pick(rng, 1, 1, 25)
			for at, t := range q.types {
				batches[i].Columns = append(batches[i].Columns, randomColumn(rng, t, batches[i].Rows, max(1, runRows*vec.Bit(at < q.keys))))
			}
		}
		got, err := q.run(t, rng, batches)
		q.check(t, seed, batches, got, err)
	}
}

func (q question) check(t *testing.T, seed uint64, batches []vec.Columns, got [][]cell, err error) {
	groups := q.groups(batches)
	if err != nil {
		require.ErrorContains(t, err, "overflow", "seed %d", seed)
		require.True(t, q.overflows(groups), "seed %d: %v", seed, err)
		return
	}
	require.Equal(t, len(groups), len(got), "seed %d: %v", seed, q)
	slices.SortFunc(got, q.compareKeys)
	for g, group := range groups {
		if q.keys > 0 && q.compareKeys(got[g], group[0]) != 0 {
			t.Fatalf("seed %d: keys of %v: got %v, want %v", seed, q.types, got[g], group[0])
		}
		for i, c := range q.calls {
			if want := q.expect(i, group); !want.matches(got[g][q.keys+i]) {
				t.Fatalf("seed %d: %v: got %v, want %v", seed, c, got[g][q.keys+i], want)
			}
		}
	}
}

var seeds = flag.Uint64("seeds", 100, "how many random aggregations to check")
