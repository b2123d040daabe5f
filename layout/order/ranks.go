package order

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

const (
	// A rankTable's values are encoded again with every batch, so if they are long it keeps only
	// about rankTableBytes of them.
	maxRankValues  = 1024
	minRankValues  = 16
	rankTableBytes = 256 << 10
	// maxNullShare keeps a key's nulls from squeezing its values into a corner of the ranks.
	maxNullShare = 0.125
)

// WeightedValue is a value of a key that stands for some rows with that value or one near it.
type WeightedValue struct {
	Value value.Value
	Rows  float64
}

// An interval is a range of ranks.
type interval struct{ low, high float64 }

// A rankTable maps one key's values to ranks. A rank is the share of the partition's rows that have
// a smaller value, so the median has rank 0.5 however skewed the key is.
type rankTable struct {
	// values are some distinct values, ascending. Each stands for those up to the next.
	values arrow.Array
	ranks  []interval
}

// newRankTable ranks a sample, each row of which stands for rowsEach rows, together with the sorted
// summary of the rows that the sample was not drawn from.
func newRankTable(sample arrow.Array, rowsEach float64, otherRows []WeightedValue) *rankTable {
	codes := encode(nil, []arrow.Array{sample})
	rows := sequence(0, sample.Len())
	new(sorter).sort(rows, codes)
	wanted := min(max(rankTableBytes*int64(sample.Len()-sample.NullN())/(vec.Bytes(sample)+1), minRankValues), maxRankValues)
	picks, counts := pickValues(rows, codes, sample.NullN(), int(wanted))
	s := &rankTable{values: vec.Take(sample, picks), ranks: make([]interval, len(picks))}

	total := float64(sample.Len()-sample.NullN()) * rowsEach
	for _, m := range otherRows {
		total += m.Rows
	}
	var rank float64
	// pass counts the other rows that are below v or, with a limit of 1, equal to it as well.
	pass := func(v value.Value, limit int) {
		for ; len(otherRows) > 0 && value.Compare(otherRows[0].Value, v) < limit; otherRows = otherRows[1:] {
			rank += otherRows[0].Rows
		}
	}
	for i, count := range counts {
		v, own := value.At(s.values, i), float64(count)*rowsEach
		if v.IsNull() {
			own = max(1, min(own, total*maxNullShare))
			total += own
		}
		pass(v, 0)
		low := rank
		pass(v, 1)
		rank += own
		s.ranks[i] = interval{low / total, rank / total}
	}
	return s
}

// pickValues picks evenly spaced distinct values from sorted rows, and counts the rows that each stands
// for. Null and every frequent value stand for themselves alone.
func pickValues(rows []int32, codes []uint64, nulls, wanted int) (picks []int32, counts []int) {
	step := max(1, (len(rows)-nulls)/wanted)
	for from, to := 0, 1; from < len(rows); from, to = to, to+1 {
		for to < len(rows) && codes[rows[to]] == codes[rows[from]] {
			to++
		}
		if from <= nulls || to-from >= step || counts[len(counts)-1] >= step {
			picks, counts = append(picks, rows[from]), append(counts, 0)
		}
		counts[len(counts)-1] += to - from
	}
	return picks, counts
}
