package aggregate

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"flightd/internal/vec"
)

// A wordSet numbers distinct words from 0, in the order in which it meets them.
//
// While the words lie close together, index has a slot for each point of a grid. Otherwise it is a hash table with
// linear probing. A slot holds a number plus one, or zero if it is empty.
type wordSet struct {
	words []int64
	// null is the number, plus one, that stands for null and is not in the index.
	null int32

	index  []int32
	hashed bool
	grid   grid
}

// hashSeed keeps anyone from choosing keys that collide.
var hashSeed = rand.Uint64()

func hashWord(word int64) uint64 {
	high, low := bits.Mul64(uint64(word)^hashSeed, 0x9E3779B97F4A7C15)
	return (high ^ low) * 0xD6E8FEB86659FD93
}

func (s *wordSet) len() int  { return len(s.words) }
func (s *wordSet) size() int { return sizeOf(s.words) + sizeOf(s.index) }

func (s *wordSet) append(word int64) int32 {
	n := len(s.words)
	s.words = extend(s.words, n+1)
	s.words[n] = word
	return int32(n + 1)
}

// number sets the number of each word.
func (s *wordSet) number(arena *vec.Arena, words []int64, numbers []int32) {
	for !s.hashed {
		done := s.numberDirectly(words, numbers)
		if words, numbers = words[done:], numbers[done:]; len(words) == 0 {
			return
		}
		s.reindex(words)
	}
	if 2*(len(s.words)+len(words)) > len(s.index) {
		s.reindex(words)
		s.number(arena, words, numbers)
		return
	}
	for _, i := range s.guess(words, numbers, vec.Alloc[int32](arena, len(words))) {
		slot := s.find(words[i])
		if *slot == 0 {
			*slot = s.append(words[i])
		}
		numbers[i] = *slot - 1
	}
}

// numberDirectly stops at the first word that has no slot, and returns its position.
func (s *wordSet) numberDirectly(words []int64, numbers []int32) int {
	for done := 0; ; done++ {
		if done += copyKnown(s.index, s.grid, words[done:], numbers[done:]); done == len(words) {
			return done
		}
		at := s.grid.position(words[done])
		if at >= uint64(len(s.index)) {
			return done
		}
		s.index[at] = s.append(words[done])
		numbers[done] = s.index[at] - 1
	}
}

// copyKnown looks words up in a direct index, and returns the position of the first that it lacks.
// It makes no call, so that all it needs stays in registers.
//
//go:noinline
func copyKnown(index []int32, g grid, words []int64, numbers []int32) int {
	numbers = numbers[:len(words)]
	for i, word := range words {
		at := g.position(word)
		if at >= uint64(len(index)) || index[at] == 0 {
			return i
		}
		numbers[i] = index[at] - 1
	}
	return len(words)
}

// guess numbers each word by the first slot that it could be in, and returns the positions at which that is wrong.
// With no branch to mispredict, the processor waits for many cache misses at once.
func (s *wordSet) guess(words []int64, numbers, wrong []int32) []int32 {
	index, known, shift := s.index, s.words[:cap(s.words)], s.shift()
	for i, word := range words {
		numbers[i] = index[hashWord(word)>>shift] - 1
	}
	n := 0
	for i, word := range words {
		number := numbers[i]
		wrong[n] = int32(i)
		n += vec.Bit(known[number&^(number>>31)] != word) | vec.Bit(number < 0)
	}
	return wrong[:n]
}

func (s *wordSet) shift() int { return (bits.LeadingZeros64(uint64(len(s.index))) + 1) & 63 }

// find returns the slot that has a word's number, or the empty one that should.
func (s *wordSet) find(word int64) *int32 {
	if !s.hashed {
		return &s.index[s.grid.position(word)]
	}
	for at := int(hashWord(word) >> s.shift()); ; at = (at + 1) & (len(s.index) - 1) {
		if slot := &s.index[at]; *slot == 0 || s.words[*slot-1] == word {
			return slot
		}
	}
}

// reindex makes an index that has room for the coming words, of which there is at least one.
func (s *wordSet) reindex(coming []int64) {
	// A direct index of this size costs less to clear than the coming words cost to hash.
	leastDirectSlots := min(max(64*len(coming), 1<<10), 1<<16)
	all := [][]int64{coming, s.words}
	if s.null != 0 {
		all = [][]int64{coming, s.words[:s.null-1], s.words[s.null:]}
	}
	least, stride, span := spacing(all)
	slots := 2 * capacityFor(max(cap(s.words), len(s.words)+len(coming)))
	if s.hashed = span >= uint64(max(2*slots, leastDirectSlots)); !s.hashed {
		// The margins make reindexing rare when the words rise or fall.
		margin := span/4 + 8
		slots, s.grid = int(span+2*margin), newGrid(least-int64(margin*stride), stride)
	}
	s.index, s.words = make([]int32, slots), slices.Grow(s.words, vec.Bit(cap(s.words) == 0))
	for i, word := range s.words {
		if int32(i+1) != s.null {
			*s.find(word) = int32(i + 1)
		}
	}
}
