package aggregate

import (
	"math/bits"
	"math/rand/v2"

	"flightd/internal/vec"
)

// A wordSet numbers distinct words from 0.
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

const (
	// It costs less to clear this many slots of a direct index than to hash a word.
	directSlotsPerWord = 64
	// smallSlots is the size up to which a direct index is made for any words, however few of them differ.
	smallSlots = 1 << 16
	// mostSparseSlots bounds a direct index that is much larger than a hash table would be.
	mostSparseSlots = 1 << 21
)

// hashSeed keeps anyone from choosing keys that collide.
var hashSeed = rand.Uint64()

func hashWord(word int64) uint64 {
	high, low := bits.Mul64(uint64(word)^hashSeed, 0x9E3779B97F4A7C15)
	return (high ^ low) * 0xD6E8FEB86659FD93
}

func (s *wordSet) len() int  { return len(s.words) }
func (s *wordSet) size() int { return sizeOf(s.words) + sizeOf(s.index) }

func (s *wordSet) free() {
	free(s.words)
	free(s.index)
}

func (s *wordSet) append(word int64) int32 {
	n := len(s.words)
	s.words = extend(s.words, n+1)
	s.words[n] = word
	return int32(n + 1)
}

// number sets the number of each word.
func (s *wordSet) number(arena *vec.Arena, words []int64, numbers []int32) {
	for len(words) > 0 {
		if !s.hashed {
			done := copyKnown(s.index, s.grid, words, numbers)
			done += s.numberDirectly(words[done:], numbers[done:])
			words, numbers = words[done:], numbers[done:]
		} else if 2*(len(s.words)+len(words)) <= len(s.index) {
			s.numberByHash(words, numbers, vec.Alloc[int32](arena, len(words)))
			return
		}
		if len(words) > 0 {
			s.reindex(words)
		}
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

// The loops that add words have no branch on whether one is new. With nothing to mispredict, the processor waits for
// many cache misses at once. Each word is written after the last known one, and counted only if it is new.

// room returns all words, and a place for at least one more.
func (s *wordSet) room() []int64 {
	s.words = extend(s.words, len(s.words)+1)[:len(s.words)]
	return s.words[:cap(s.words)]
}

// numberDirectly stops at the first word that has no slot, and returns its position.
func (s *wordSet) numberDirectly(words []int64, numbers []int32) (done int) {
	for done < len(words) {
		known, index, g, count := s.room(), s.index, s.grid, int32(len(s.words))
		for ; done < len(words) && int(count) < len(known); done++ {
			at := g.position(words[done])
			if at >= uint64(len(index)) {
				s.words = known[:count]
				return done
			}
			slot := index[at]
			isNew := int32(vec.Bit(slot == 0))
			known[count] = words[done]
			count += isNew
			slot |= count & -isNew
			index[at], numbers[done] = slot, slot-1
		}
		s.words = known[:count]
	}
	return done
}

// numberByHash tries the first slot of each word, and then searches for the few that meet another word there.
func (s *wordSet) numberByHash(words []int64, numbers, collided []int32) {
	index, shift := s.index, s.shift()
	for i := 0; i < len(words); {
		known, count := s.room(), int32(len(s.words))
		for ; i < len(words) && int(count) < len(known); i++ {
			at := hashWord(words[i]) >> shift
			slot := index[at]
			isNew := int32(vec.Bit(slot == 0))
			known[count] = words[i]
			count += isNew
			slot |= count & -isNew
			index[at], numbers[i] = slot, slot-1
		}
		s.words = known[:count]
	}
	n, known := 0, s.words
	for i, word := range words {
		collided[n] = int32(i)
		n += vec.Bit(known[numbers[i]] != word)
	}
	for _, i := range collided[:n] {
		slot := s.find(words[i])
		if *slot == 0 {
			*slot = s.append(words[i])
		}
		numbers[i] = *slot - 1
	}
}

func (s *wordSet) shift() int { return (bits.LeadingZeros64(uint64(len(s.index))) + 1) & 63 }

// find returns the slot of a hash table that has a word's number, or the empty one that should.
func (s *wordSet) find(word int64) *int32 {
	for at := int(hashWord(word) >> s.shift()); ; at = (at + 1) & (len(s.index) - 1) {
		if slot := &s.index[at]; *slot == 0 || s.words[*slot-1] == word {
			return slot
		}
	}
}

// reindex makes an index that has room for the coming words, of which there is at least one.
func (s *wordSet) reindex(coming []int64) {
	all, count := [][]int64{coming, s.words}, len(s.words)+len(coming)
	if s.null != 0 {
		all = [][]int64{coming, s.words[:s.null-1], s.words[s.null:]}
	}
	least, stride, span := spacing(all)
	slots := 2 * capacityFor(max(cap(s.words), count))
	// The coming words may all be repeats, so a large index must be earned by the known ones.
	sparse := min(directSlotsPerWord*count, max(2*directSlotsPerWord*len(s.words), smallSlots), mostSparseSlots)
	if s.hashed = span >= uint64(max(2*slots, sparse, 1<<10)); !s.hashed {
		// Margins make reindexing rare when the words rise or fall.
		slots = capacityFor(int(span + span/16 + 16))
		s.grid = newGrid(least-int64((uint64(slots)-span)/2*stride), stride)
	}
	free(s.index)
	s.index = allocate[int32](slots)
	index, shift := s.index, s.shift()
	for i, word := range s.words {
		switch {
		case int32(i+1) == s.null:
		case !s.hashed:
			index[s.grid.position(word)] = int32(i + 1)
		default:
			at := int(hashWord(word) >> shift)
			for index[at] != 0 {
				at = (at + 1) & (len(index) - 1)
			}
			index[at] = int32(i + 1)
		}
	}
}
