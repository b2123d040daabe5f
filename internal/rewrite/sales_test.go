package rewrite_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/column"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/skip"
)

// The columns of the sales workload that are used as keys.
const (
	date = iota + 1
	region
	customer
	product
	amount
)

const (
	days     = 1096
	anyDay   = -1
	anyGroup = true
	anyFile  = false
)

func ints(n int, value func(row int) int64) arrow.Array {
	return fixed(arrow.PrimitiveTypes.Int64, n, value)
}

func fixed[T any](t arrow.DataType, n int, value func(row int) T) arrow.Array {
	values := make([]T, n)
	for row := range values {
		values[row] = value(row)
	}
	return vec.NewFixed(t, nil, values)
}

// texts makes a null of the empty string.
func texts(n int, value func(row int) string) arrow.Array {
	b := array.NewStringBuilder(memory.DefaultAllocator)
	for row := range n {
		if text := value(row); text != "" {
			b.Append(text)
		} else {
			b.AppendNull()
		}
	}
	return b.NewArray()
}

// sales makes orders like those of the benchmarks: from three years, or today's with a few late ones.
func sales(rng *rand.Rand, n, today int) []arrow.Array {
	words := []string{"gift", "rush", "fragile", "return", "bulk", "promo", "store", "online", "pickup", "repeat", "trial", "bundle"}
	var popularity [24]float64
	total := 0.0
	for i := range popularity {
		total += 1 / float64(1+i*7%24)
		popularity[i] = total
	}
	first := rng.Int64N(1 << 30)
	return []arrow.Array{
		ints(n, func(row int) int64 { return first + int64(row) }),
		fixed(arrow.FixedWidthTypes.Date32, n, func(int) int32 {
			switch {
			case today == anyDay:
				return rng.Int32N(days)
			case rng.Float64() < 0.05:
				return int32(today - 1 - int(9.5*rng.ExpFloat64()))
			}
			return int32(today)
		}),
		texts(n, func(int) string {
			i, _ := slices.BinarySearch(popularity[:], rng.Float64()*total)
			return words[i/2] + [...]string{"-north", "-south"}[i%2]
		}),
		ints(n, func(int) int64 { u := rng.Float64(); return int64(u * u * 1e6) }),
		fixed(arrow.PrimitiveTypes.Int32, n, func(int) int32 { return rng.Int32N(50_000) }),
		fixed(&arrow.Decimal128Type{Precision: 10, Scale: 2}, n, func(int) [2]int64 {
			return [2]int64{int64(math.Exp(8.5 + 1.2*rng.NormFloat64()))}
		}),
		fixed(arrow.PrimitiveTypes.Float64, n, func(int) float64 { return 0.3 * rng.Float64() }),
		texts(n, func(int) string {
			return words[rng.IntN(12)] + " " + words[rng.IntN(12)] + " " + strconv.Itoa(1e8+rng.IntN(9e8))
		}),
	}
}

// workload is a table with a sample of its keys, from which it draws filters.
type workload struct {
	*table
	rng    *rand.Rand
	sample map[column.Leaf][]value.Value
	every  int
}

// newSales loads this many rows of sales.
func newSales(t testing.TB, rows int, keys ...int) *workload {
	rng := rand.New(rand.NewPCG(1, 2))
	w := newWorkload(newTable(t, typesOf(sales(rng, 1, anyDay)), keys...), rows)
	for ; rows > 0; rows -= 250_000 {
		w.add(sales(rng, min(rows, 250_000), anyDay)...)
	}
	return w
}

func newWorkload(tb *table, rows int) *workload {
	return &workload{table: tb, rng: rand.New(rand.NewPCG(3, 4)), sample: map[column.Leaf][]value.Value{}, every: 1 + rows/10_000}
}

func (w *workload) add(columns ...arrow.Array) {
	w.append(columns...)
	for _, key := range w.ClusterBy {
		for row := w.rng.IntN(w.every); row < columns[0].Len(); row += w.every {
			if value := value.At(columns[key.Column], row); !value.IsNull() {
				w.sample[key] = append(w.sample[key], value)
			}
		}
	}
}

func (tb *table) boxes(ofGroups bool) (boxes []*skip.Stats) {
	for f := range tb.Files() {
		if !ofGroups {
			boxes = append(boxes, f.Stats)
			continue
		}
		for _, group := range tb.open(f).Groups() {
			boxes = append(boxes, group.Stats)
		}
	}
	return boxes
}

// shares holds the percent of rows that cannot be skipped by point, range and box filters.
type shares [3]float64

func (s shares) mean() float64 { return (s[0] + s[1] + s[2]) / 3 }

func (w *workload) reads(ofGroups bool) (read shares) {
	const filters = 120
	rng, boxes, keys := rand.New(rand.NewPCG(5, 6)), w.boxes(ofGroups), w.ClusterBy
	for _, values := range w.sample {
		slices.SortFunc(values, value.Compare)
	}
	for i := range filters {
		one := keys[i%len(keys):][:1]
		for kind, terms := range [][]column.Leaf{one, one, keys} {
			share := [...]float64{0, 0.01, math.Pow(0.001, 1/float64(len(keys)))}[kind]
			left := slices.Clone(boxes)
			for _, key := range terms {
				values := w.sample[key]
				width := int(share * float64(len(values)))
				start := int(rng.Float64() * float64(len(values)-width))
				left = slices.DeleteFunc(left, func(s *skip.Stats) bool {
					b := s.Of(key)
					return value.Compare(b.Max, values[start]) < 0 || value.Compare(b.Min, values[start+width]) > 0
				})
			}
			for _, s := range left {
				read[kind] += 100 * float64(s.Rows) / float64(w.Totals.LiveRows) / filters
			}
		}
	}
	return read
}

// afterFull returns what reads would after a full rebuild, which it then undoes.
func (w *workload) afterFull() shares {
	before := w.Snapshot
	defer func() { w.Snapshot = before }()
	w.optimize(full)
	return w.reads(anyGroup)
}

// upkeep appends and optimizes round after round. It returns the rows rewritten for each one
// appended, and the mean and the worst ratio of rows read to those after a full rebuild.
func (w *workload) upkeep(rounds, rows, checks int, today func(round int) int) (rewritten, mean, worst float64) {
	w.optimize(incremental)
	for round := range rounds {
		w.add(sales(w.rng, rows, today(round))...)
		rewritten += float64(w.optimize(incremental)) / float64(rounds*rows)
		if plan := w.plan(incremental); len(plan.Bins) > 0 {
			w.t.Fatalf("round %d left work: %q", round, plan.Reasons)
		}
		if every := rounds / checks; round%every == every-1 {
			now, best := w.reads(anyGroup), w.afterFull()
			ratio := shares{now[0] / best[0], now[1] / best[1], now[2] / best[2]}.mean()
			mean, worst = mean+ratio/float64(checks), max(worst, ratio)
			w.vacuum()
		}
	}
	return rewritten, mean, worst
}

func shuffled(int) int       { return anyDay }
func liveFeed(round int) int { return days + round }
