package predicate

import (
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/value"
	"flightd/internal/vec"
)

const (
	// maxExactValues is how many values are kept as they are. Past that, they are joined into coarseRanges ranges.
	maxExactValues = 8192
	coarseRanges   = 1024
	// maxTextBytes is how much of a string is kept. A longer one stands for all that start as it does.
	maxTextBytes = 64
	// An index needs whole values, so strings of up to maxLongBytes are kept whole until they fill allLongBytes.
	maxLongBytes = 1 << 10
	allLongBytes = 512 << 10
	// rangeBytes is about the memory of one range, in a set and in its filter.
	rangeBytes = 384
)

// keyRanges collects ranges that hold all the values of one column of a KeySet.
type keyRanges struct {
	coarse Set
	// outside selects the values that are not in coarse. It is nil until there are such ranges.
	outside Selector
	// pending holds the other values, and cut the strings among them that were shortened.
	pending   []value.Value
	cut       []Set
	longBytes int
	scale     int32
	null      bool
}

func (r *keyRanges) add(a arrow.Array) {
	r.scale, r.null = value.UnitOf(a.DataType()).Scale, r.null || a.NullN() > 0
	rows := keepBits(vec.Validity(a.Data()), true, vec.AppendRows(nil, a.Len()))
	if r.outside != nil {
		rows, _ = r.outside([]vec.Column{vec.ColumnOf(a)}, rows) // A Within never fails.
	}
	for _, row := range rows {
		switch v := value.View(a, int(row)); {
		case v.IsNull():
		case v.IsText() && !r.keepsWhole(len(v.Text())):
			r.cut = append(r.cut, startingWith(strings.Clone(v.Text()[:maxTextBytes])))
		default:
			r.pending = append(r.pending, value.At(a, int(row)))
		}
	}
	if len(r.pending)+len(r.cut) > maxExactValues {
		r.coarse, r.pending, r.cut = r.set().coarsened(coarseRanges), r.pending[:0], nil
		r.outside = withinSelector(column.Input{Column: column.Column{Type: a.DataType()}}, r.coarse.Complement(), false)
	}
}

func (r *keyRanges) keepsWhole(bytes int) bool {
	if bytes <= maxTextBytes {
		return true
	}
	r.longBytes += bytes
	return bytes <= maxLongBytes && r.longBytes <= allLongBytes
}

func (r *keyRanges) set() Set {
	return combine(Or, append(r.cut, r.coarse, Points(r.pending, r.scale)))
}

// startingWith returns the strings that have a prefix.
func startingWith(prefix string) Set {
	end := []byte(prefix)
	for len(end) > 0 && end[len(end)-1] == math.MaxUint8 {
		end = end[:len(end)-1]
	}
	if len(end) == 0 {
		return Comparing(Greater|Equal, value.Text(prefix), 0)
	}
	end[len(end)-1]++
	return Range(value.Text(prefix), value.Text(string(end)))
}

// coarsened returns a superset with at most so many gaps between its ranges. It keeps the widest.
// s must have no members below its first cut.
func (s Set) coarsened(most int) Set {
	// Gap i lies between cuts 2i+1 and 2i+2.
	widths := make([]float64, max(0, len(s.cuts)-1)/2)
	if len(widths) <= most {
		return s
	}
	for i := range widths {
		widths[i] = distance(s.cuts[2*i+1], s.cuts[2*i+2])
	}
	sorted := slices.Clone(widths)
	slices.Sort(sorted)
	closed := sorted[len(sorted)-most-1]
	cuts := []value.Value{s.cuts[0]}
	for i, width := range widths {
		if width > closed {
			cuts = append(cuts, s.cuts[2*i+1], s.cuts[2*i+2])
		}
	}
	return Set{cuts: append(cuts, s.cuts[2*len(widths)+1:]...)}
}

// distance measures from a value to a greater one. A string counts as a fraction whose digits are its bytes.
func distance(from, to value.Value) float64 {
	if !from.IsText() {
		return to.Float() - from.Float()
	}
	a, b, shared := from.Text(), to.Text(), 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	return math.Ldexp(float64(value.Prefix(b[shared:])-value.Prefix(a[shared:])), -8*shared)
}
