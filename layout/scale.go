package layout

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr"
	"flightd/internal/vec"
)

const (
	// Every batch is coded along with a scale's values, so long ones are fewer: about scaleBytes.
	scaleMarks      = 1024
	leastScaleMarks = 16
	scaleBytes      = 256 << 10
	// maxNullShare keeps a key's nulls from squeezing its values into a corner of the ranks.
	maxNullShare = 0.125
)

// A scale ranks one key's values among all of the table's.
type scale struct {
	// values are some distinct values, ascending. Each stands for those up to the next.
	values arrow.Array
	ranks  []interval
}

// newScale ranks a sample, each row of which stands for rowsEach rows, together with the sorted
// marks of the rows that the sample was not drawn from.
func newScale(sample arrow.Array, rowsEach float64, elsewhere []Mark) *scale {
	codes := encode(nil, []arrow.Array{sample})
	rows := sequence(0, sample.Len())
	new(sorter).sort(rows, codes)
	marks := min(max(scaleBytes*int64(sample.Len()-sample.NullN())/(vec.Bytes(sample)+1), leastScaleMarks), scaleMarks)
	picks, counts := thin(rows, codes, sample.NullN(), int(marks))
	s := &scale{values: vec.Take(sample, picks), ranks: make([]interval, len(picks))}

	total := float64(sample.Len()-sample.NullN()) * rowsEach
	for _, m := range elsewhere {
		total += m.Rows
	}
	var rank float64
	pass := func(value expr.Value, limit int) {
		for ; len(elsewhere) > 0 && expr.Compare(elsewhere[0].Value, value) < limit; elsewhere = elsewhere[1:] {
			rank += elsewhere[0].Rows
		}
	}
	for i, count := range counts {
		value, own := expr.ValueAt(s.values, i), float64(count)*rowsEach
		if value.IsNull() {
			own = max(1, min(own, total*maxNullShare))
			total += own
		}
		pass(value, 0)
		low := rank
		pass(value, 1)
		rank += own
		s.ranks[i] = interval{low / total, rank / total}
	}
	return s
}

// thin picks evenly spaced distinct values from sorted rows, and counts the rows that each stands
// for. Null and every frequent value stand for themselves alone.
func thin(rows []int32, codes []uint64, nulls, marks int) (picks []int32, counts []int) {
	step := max(1, (len(rows)-nulls)/marks)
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
