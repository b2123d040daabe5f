package predicate

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// wordSet is a Set over 64-bit words: sign-extended stored integers, or value.FloatKeys.
//
// A word's offset is word-base, where base is the first cut, in unsigned arithmetic. So the one
// test offset < width finds the words between the first cut and the last.
// INVARIANT: the number of cuts is even, so the words on both sides of that range are all members
// or all not.
type wordSet struct {
	base, width uint64
	outside     int // 1 if the words outside are members

	// The rest is set only where there are more than two cuts.
	offsets []uint64
	// buckets[offset>>shift] is 1 if all its words are members, 0 if none is, and at least mixed if
	// it takes a search of offsets to tell. The last bucket is for the words outside.
	buckets []uint8
	shift   uint8
}

const (
	mixed         = 2
	bucketsPerCut = 32
	minBuckets    = 1 << 10
	maxBuckets    = 1 << 20
)

func newWordSet(t arrow.DataType, set Set) *wordSet {
	least := value.Int(math.MinInt64)
	if value.KindOf(t) != value.KindFloat {
		least, _ = value.StoredRange(t)
		set = set.stored(t)
	}
	cuts := make([]uint64, 0, len(set.cuts)+1)
	if len(set.cuts)%2 == 1 {
		cuts, set.start = append(cuts, least.Words()[0]), !set.start
	}
	for _, cut := range set.cuts {
		cuts = append(cuts, cut.Words()[0])
	}
	s := &wordSet{outside: vec.Bit(set.start)}
	if len(cuts) > 0 {
		s.base, s.width = cuts[0], cuts[len(cuts)-1]-cuts[0]
	}
	if len(cuts) > 2 {
		s.index(cuts)
	}
	return s
}

// index fills the buckets. Where the cuts lie close together they amount to a bitmap.
func (s *wordSet) index(cuts []uint64) {
	for i := range cuts {
		cuts[i] -= s.base
	}
	s.offsets = cuts
	s.shift = uint8(bits.Len64(s.width / uint64(min(max(bucketsPerCut*len(cuts), minBuckets), maxBuckets))))
	s.buckets = make([]uint8, s.width>>s.shift+2)
	rank := 0
	for i := range s.buckets {
		state := uint8(rank&1 ^ s.outside)
		for ; rank < len(cuts) && cuts[rank]>>s.shift == uint64(i); rank++ {
			if state ^= 1; cuts[rank] != uint64(i)<<s.shift {
				state |= mixed
			}
		}
		s.buckets[i] = state
	}
}

// bucket returns the state of a word's bucket. It requires buckets.
func (s *wordSet) bucket(word uint64) int {
	return int(s.buckets[min((word-s.base)>>(s.shift&63), uint64(len(s.buckets)-1))])
}

// search returns 1 for a member, or else 0. It is apart from bucket so that both inline.
func (s *wordSet) search(word uint64) int { return rankWord(s.offsets, word-s.base)&1 ^ s.outside }

// rankWord counts the sorted words that are at or below word, with no branch on the data.
func rankWord(sorted []uint64, word uint64) (rank int) {
	for size := uint(len(sorted)); size > 0; size /= 2 {
		rank += int(size-size/2) & -vec.Bit(sorted[rank+int(size/2)] <= word)
	}
	return rank
}

// stored returns the set in terms of the integers that a type stores. It drops the cuts
// that are outside the type's range.
func (s Set) stored(t arrow.DataType) Set {
	u := value.UnitOf(t)
	least, greatest := value.StoredRange(t)
	counts := Set{s.start, make([]value.Value, 0, len(s.cuts))}
	for _, cut := range s.cuts {
		if count := u.Count(cut, value.Ceiling); value.Compare(count, least) <= 0 {
			counts.start = !counts.start
		} else if value.Compare(count, greatest) <= 0 {
			counts.flip(count)
		}
	}
	return counts
}
