package predicate

import (
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"

	"flightd/internal/column"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// These loops write every row to the output and then advance by 0 or 1. That avoids a branch on
// the result, which the processor could not predict.

// withinSelector returns the Selector of a Within.
func withinSelector(in column.Input, set Set, null bool) Selector {
	if len(set.cuts) == 0 {
		return func(columns []vec.Column, rows []int32) ([]int32, error) {
			return keepBits(vec.Validity(columns[in.Slot].Values.Data()), set.start, rows), nil
		}
	}
	if null {
		others := withinSelector(in, set.Complement(), false)
		return func(columns []vec.Column, rows []int32) ([]int32, error) { return reject(columns, rows, others) }
	}
	members := columnLoop(in.Type, set)
	return func(columns []vec.Column, rows []int32) ([]int32, error) {
		c := columns[in.Slot]
		return keepBits(vec.Validity(c.Values.Data()), true, members(c, rows)), nil
	}
}

func keepBits(bits vec.Bits, want bool, rows []int32) []int32 {
	if bits.Bytes == nil {
		return rows[:len(rows)*vec.Bit(want)]
	}
	n, flip := 0, vec.Bit(!want)
	for _, row := range rows {
		at := uint(bits.Offset + int(row))
		rows[n] = row
		n += int(bits.Bytes[at/8]>>(at%8)&1) ^ flip
	}
	return rows[:n]
}

// loop keeps the rows whose values are members of a set. It ignores nulls.
type loop func(a arrow.Array, rows []int32) []int32

func memberLoop(t arrow.DataType, set Set) loop {
	if value.StoredAsInteger(t) {
		return integerLoop(newWordSet(t, set))
	}
	switch t.ID() {
	case arrow.FLOAT32:
		return floatLoop[float32](newWordSet(t, set))
	case arrow.FLOAT64:
		return floatLoop[float64](newWordSet(t, set))
	case arrow.STRING, arrow.BINARY:
		return textLoop(set)
	case arrow.DECIMAL128:
		return wideLoop(t, set, func(w [4]uint64) decimal128.Num { return decimal128.New(int64(w[1]), w[0]) })
	case arrow.DECIMAL256:
		return wideLoop(t, set, func(w [4]uint64) decimal256.Num { return decimal256.New(w[3], w[2], w[1], w[0]) })
	case arrow.BOOL:
		if yes := set.Has(value.Bool(true)); yes != set.Has(value.Bool(false)) {
			return func(a arrow.Array, rows []int32) []int32 {
				return keepBits(vec.Bits{Bytes: vec.Buffer(a.Data(), 1), Offset: a.Data().Offset()}, yes, rows)
			}
		}
	}
	return func(a arrow.Array, rows []int32) []int32 {
		return slices.DeleteFunc(rows, func(row int32) bool { return !set.Has(value.View(a, int(row))) })
	}
}

func floatLoop[T float32 | float64](set *wordSet) loop {
	return func(a arrow.Array, rows []int32) []int32 { return keepFloats(vec.Values[T](a.Data()), set, rows) }
}

func keepFloats[T float32 | float64](values []T, set *wordSet, rows []int32) []int32 {
	n := 0
	if set.buckets != nil {
		for _, row := range rows {
			word := uint64(value.FloatKey(float64(values[row])))
			member := set.bucket(word)
			if member >= mixed {
				member = set.search(word)
			}
			rows[n] = row
			n += member
		}
		return rows[:n]
	}
	base, width, outside := set.base, set.width, set.outside
	for _, row := range rows {
		rows[n] = row
		n += vec.Bit(uint64(value.FloatKey(float64(values[row])))-base < width) ^ outside
	}
	return rows[:n]
}

// textLoop ranks a row among the cuts by its value.Prefix, and compares text only where prefixes tie.
func textLoop(set Set) loop {
	prefixes, ties := make([]uint64, len(set.cuts)), make([]int32, len(set.cuts))
	for i, cut := range set.cuts {
		if prefixes[i], ties[i] = value.Prefix(cut.Text()), 1; i > 0 && prefixes[i-1] == prefixes[i] {
			ties[i] += ties[i-1]
		}
	}
	return func(a arrow.Array, rows []int32) []int32 {
		values, n, start := value.TextsOf(a), 0, vec.Bit(set.start)
		if bounded := !set.start && len(prefixes)%2 == 0; bounded {
			rows = keepPrefixes(values, prefixes[0], prefixes[len(prefixes)-1], rows)
		}
		for _, row := range rows {
			prefix := values.Prefix(int(row))
			rank := rankWord(prefixes, prefix)
			if rank > 0 && prefixes[rank-1] == prefix {
				tied, text := set.cuts[rank-int(ties[rank-1]):rank], values.At(int(row))
				rank += sort.Search(len(tied), func(i int) bool { return tied[i].Text() > text }) - len(tied)
			}
			rows[n] = row
			n += rank&1 ^ start
		}
		return rows[:n]
	}
}

// keepPrefixes cheaply drops most rows that lie outside a range of text.
func keepPrefixes(values value.Texts, least, greatest uint64, rows []int32) []int32 {
	n := 0
	for _, row := range rows {
		rows[n] = row
		n += vec.Bit(values.Prefix(int(row))-least <= greatest-least)
	}
	return rows[:n]
}

// wideDecimal is decimal128.Num or decimal256.Num.
type wideDecimal[T any] interface{ Less(T) bool }

func wideLoop[T wideDecimal[T]](t arrow.DataType, set Set, fromWords func([4]uint64) T) loop {
	set = set.stored(t)
	cuts := make([]T, len(set.cuts))
	for i, cut := range set.cuts {
		cuts[i] = fromWords(cut.Words())
	}
	return func(a arrow.Array, rows []int32) []int32 {
		values, n, start := vec.Values[T](a.Data()), 0, vec.Bit(set.start)
		for _, row := range rows {
			rank := 0
			for size := len(cuts); size > 0; size /= 2 {
				rank += (size - size/2) * vec.Bit(!values[row].Less(cuts[rank+size/2]))
			}
			rows[n] = row
			n += rank&1 ^ start
		}
		return rows[:n]
	}
}

// CompareColumns selects the rows in which "left o right" is TRUE. It returns nil unless the
// value.OrderKeys of the two columns can be compared.
func CompareColumns(left column.Input, o Comparison, right column.Input) Selector {
	if !sameOrderKeys(left.Type, right.Type) {
		return nil
	}
	return func(columns []vec.Column, rows []int32) ([]int32, error) {
		scratch := vec.GetArena()
		defer scratch.Release()
		a, b := columns[left.Slot].Plain(scratch), columns[right.Slot].Plain(scratch)
		x, y, n := vec.Alloc[uint64](scratch, a.Len()), vec.Alloc[uint64](scratch, a.Len()), 0
		value.OrderKeys(a, x)
		value.OrderKeys(b, y)
		for _, row := range rows {
			rows[n] = row
			n += o.Holds(vec.Bit(x[row] > y[row]) - vec.Bit(x[row] < y[row]))
		}
		return keepBits(vec.Validity(a.Data()), true, keepBits(vec.Validity(b.Data()), true, rows[:n])), nil
	}
}

func sameOrderKeys(a, b arrow.DataType) bool {
	return vec.IsFloat(a) && vec.IsFloat(b) ||
		value.StoredAsInteger(a) && value.StoredAsInteger(b) && value.UnitOf(a) == value.UnitOf(b) && arrow.IsUnsignedInteger(a.ID()) == arrow.IsUnsignedInteger(b.ID())
}
