package predicate

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// Words tests computed numbers against a Set: exact values as their digits at the scale of their
// type, and floats as their value.FloatKey.
type Words struct{ set *wordSet }

// Words prepares the set for values of type t.
func (s Set) Words(t arrow.DataType) Words {
	if value.KindOf(t) == value.KindFloat {
		return Words{newWordSet(t, s)}
	}
	factor := value.Int(1).Rescale(value.UnitOf(t).Scale, value.Floor)
	factor = value.BigDecimal(factor.Unscaled(), 0)
	digits := Set{s.start, make([]value.Value, len(s.cuts))}
	for i, cut := range s.cuts {
		digits.cuts[i] = value.Multiply(cut, factor)
	}
	return Words{newWordSet(arrow.PrimitiveTypes.Int64, digits)}
}

// Test sets out[i] to 1 if words[i] is a member, and to 0 if not.
func (w Words) Test(words, out []int64) {
	s, out := w.set, out[:len(words)]
	if s.buckets == nil {
		base, width, outside := s.base, s.width, s.outside
		for i, word := range words {
			out[i] = int64(vec.Bit(uint64(word)-base < width) ^ outside)
		}
		return
	}
	for i, word := range words {
		member := s.bucket(uint64(word))
		if member >= mixed {
			member = s.search(uint64(word))
		}
		out[i] = int64(member)
	}
}
