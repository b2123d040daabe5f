package predicate

import (
	"hash/maphash"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

var (
	textSeed = maphash.MakeSeed()
	// wordSeed keeps anyone from choosing numbers whose hashes collide.
	wordSeed = maphash.String(textSeed, "words")
)

// HashKeys returns a hash of each row of some orderable columns. Equal keys have equal hashes if their columns
// have the same types, or are integers of any width. The hashes differ from one process to the next.
func HashKeys(columns []arrow.Array) []uint64 {
	hashes := make([]uint64, columns[0].Len())
	for _, a := range columns {
		words := wordsOf(a)
		if valid := vec.Validity(a.Data()); valid.Bytes != nil {
			for row := range words {
				if !valid.Has(row) {
					words[row] = wordSeed
				}
			}
		}
		for row, word := range words {
			hashes[row] = Mix(Mix(word^wordSeed) + hashes[row])
		}
	}
	return hashes
}

// Mix spreads each bit of a word over all the bits of the result.
func Mix(word uint64) uint64 {
	const goldenRatio = 0x9E3779B97F4A7C15
	high, low := bits.Mul64(word, goldenRatio)
	return high ^ low
}

// wordsOf returns a word for each value: the value itself where it fits, and otherwise its hash.
func wordsOf(a arrow.Array) []uint64 {
	t := a.DataType()
	if value.KindOf(t) == value.KindInteger {
		return vec.Numbers[uint64](a.Data())
	}
	words := make([]uint64, a.Len())
	switch {
	case t.ID() == arrow.NULL || value.OrderKeys(a, words):
	case t.ID() == arrow.STRING || t.ID() == arrow.BINARY:
		texts := value.TextsOf(a)
		for row := range words {
			words[row] = maphash.String(textSeed, texts.At(row))
		}
	default:
		raw, width := vec.FixedBytes(a.Data()), vec.Width(t)
		for row := range words {
			words[row] = maphash.Bytes(textSeed, raw[row*width:][:width])
		}
	}
	return words
}
