package aggregate

import (
	"bytes"
	"hash/maphash"

	"flightd/internal/vec"
)

// A textSet numbers distinct texts from 0, in the order in which it meets them.
type textSet struct {
	bytes []byte
	// Text i ends at ends[i], and starts where the one before it ends.
	ends []int
	// slots is a hash table with linear probing. A slot has the high half of a text's hash, and then its
	// number plus one. An empty one is zero.
	slots []uint64
}

var textSeed = maphash.MakeSeed()

// hashTexts returns hashes of 32 bits.
func hashTexts(arena *vec.Arena, texts vec.Strings) []uint64 {
	hashes := vec.Alloc[uint64](arena, len(texts.Offsets)-1)
	for i := range hashes {
		hashes[i] = maphash.Bytes(textSeed, texts.At(i)) >> 32
	}
	return hashes
}

func (s *textSet) len() int  { return len(s.ends) }
func (s *textSet) size() int { return sizeOf(s.bytes) + sizeOf(s.ends) + sizeOf(s.slots) }

func (s *textSet) free() {
	free(s.bytes)
	free(s.ends)
	free(s.slots)
}

func (s *textSet) at(number int32) []byte {
	if number == 0 {
		return s.bytes[:s.ends[0]]
	}
	return s.bytes[s.ends[number-1]:s.ends[number]]
}

// append returns the text's number plus one.
func (s *textSet) append(text []byte) int32 {
	n, end := len(s.ends), len(s.bytes)
	s.bytes, s.ends = extend(s.bytes, end+len(text)), extend(s.ends, n+1)
	s.ends[n] = end + copy(s.bytes[end:], text)
	return int32(n + 1)
}

// number sets the number of each text.
func (s *textSet) number(arena *vec.Arena, texts vec.Strings, numbers []int32) {
	if need := 2 * max(cap(s.ends), len(s.ends)+len(numbers)); need > len(s.slots) {
		s.rehash(capacityFor(need))
	}
	hashes, slots, mask := hashTexts(arena, texts), s.slots, uint64(len(s.slots)-1)
	// This pass brings the slots into the cache, many at a time.
	for i, hash := range hashes {
		numbers[i] = int32(slots[hash&mask])
	}
	for i, hash := range hashes {
		text, at := texts.At(i), hash&mask
		for slots[at] != 0 && (slots[at]>>32 != hash || !bytes.Equal(s.at(int32(slots[at])-1), text)) {
			at = (at + 1) & mask
		}
		if slots[at] == 0 {
			slots[at] = hash<<32 | uint64(s.append(text))
		}
		numbers[i] = int32(slots[at]) - 1
	}
}

func (s *textSet) rehash(size int) {
	slots, mask := allocate[uint64](size), uint64(size-1)
	for _, slot := range s.slots {
		if slot == 0 {
			continue
		}
		at := slot >> 32 & mask
		for slots[at] != 0 {
			at = (at + 1) & mask
		}
		slots[at] = slot
	}
	free(s.slots)
	s.slots = slots
}
