package predicate

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// KeySet summarizes any number of keys in bounded memory. It has ranges that hold each column's values, by which
// a scan skips, and a Bloom filter of the whole keys. It is not safe for concurrent use.
type KeySet struct {
	columns []keyRanges
	// words is the Bloom filter. All the bits of one key are in one word.
	words []uint64
}

// bloomWords returns the size of the filter for so many keys. Two bytes a key let about one other key in 200
// pass. Few keys get far more, as long as the filter fits a core's cache.
func bloomWords(keys, maxBytes int64) int64 {
	const leastWords, cachedWords = 1 << 10, 1 << 15
	return max(leastWords, min(4*keys, cachedWords), min(keys/4, maxBytes/8))
}

// KeySetBytes bounds the memory of NewKeySet's result and its filter.
func KeySetBytes(columns int, keys, maxBytes int64) int64 {
	longBytes := 2 * min(keys*maxLongBytes, allLongBytes) // A string is in both cuts of its range.
	return 8*bloomWords(keys, maxBytes) + int64(columns)*(min(keys, 2*maxExactValues)*rangeBytes+longBytes)
}

// NewKeySet returns an empty set for about so many keys. Its Bloom filter stays within maxBytes.
func NewKeySet(columns int, keys, maxBytes int64) *KeySet {
	return &KeySet{make([]keyRanges, columns), make([]uint64, bloomWords(keys, maxBytes))}
}

// bitsOf returns the word that holds a hash, and its bits in that word.
func (k *KeySet) bitsOf(hash uint64) (word *uint64, mask uint64) {
	at, _ := bits.Mul64(hash, uint64(len(k.words)))
	return &k.words[at], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

// Add adds the key of each row of some orderable columns.
func (k *KeySet) Add(columns []arrow.Array) {
	for i, a := range columns {
		k.columns[i].add(a)
	}
	for _, hash := range HashKeys(columns) {
		word, mask := k.bitsOf(hash)
		*word |= mask
	}
}

// Key is one column of a key, in a table.
type Key struct {
	column.Column
	// NullsMatch says that a null equals a null. Otherwise it equals nothing.
	NullsMatch bool
}

// Filter returns a filter for the rows of a table that pass where, which may be nil, and whose key is in the set.
// A few rows with other keys pass too. The filter shares the set's memory, so no Add may follow.
func (k *KeySet) Filter(table []column.Field, keys []Key, where *Filter) *Filter {
	var in column.Inputs
	if where != nil {
		in = where.inputs.Clone()
	}
	all, slots := &Condition{Op: And, mayFail: where.MayFail()}, make([]int, len(keys))
	for i, key := range keys {
		input := in.Add(table, key.Column)
		term := NewWithin(input, k.columns[i].set(), key.NullsMatch && k.columns[i].null)
		if value.StoredAsInteger(key.Type) || term.Op != Within {
			term.prepare()
		} else {
			// Searching the ranges would cost more than hashing, so they serve only to skip.
			term.keep = func(_ []vec.Column, rows []int32) ([]int32, error) { return rows, nil }
		}
		all.Terms, slots[i] = append(all.Terms, term), input.Slot
	}
	all.Terms = append(all.Terms, &Condition{Op: Opaque, keep: k.selector(slots)}, where.Condition())
	return &Filter{in, all}
}

func (k *KeySet) selector(slots []int) Selector {
	return func(columns []vec.Column, rows []int32) ([]int32, error) {
		arrays := make([]arrow.Array, len(slots))
		for i, slot := range slots {
			c := columns[slot]
			if len(rows) < c.Len() {
				c = c.Take(nil, rows)
			}
			arrays[i] = c.Plain(nil)
		}
		n := 0
		for i, hash := range HashKeys(arrays) {
			word, mask := k.bitsOf(hash)
			rows[n] = rows[i]
			n += vec.Bit(*word&mask == mask)
		}
		return rows[:n], nil
	}
}
