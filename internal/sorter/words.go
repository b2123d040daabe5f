package sorter

import (
	"encoding/binary"
	"math"

	"flightd/internal/value"
	"flightd/internal/vec"
)

const (
	// textBytes is how much of a text one word holds. The word's last byte is the number of bytes that were left,
	// or textBytes+1 for any more. So "a" comes before "a\x00", and equal words say whether there is more to compare.
	textBytes = 7
	signBit   = 1 << 63
)

// keyWords reads a key's values as sequences of words. Two values order as the first words in which they differ.
// Each slice has an element for each batch.
type keyWords struct {
	Key
	// valid is nil if no value is null.
	valid []vec.Bits
	// texts is nil for numbers.
	texts []vec.Strings
	// numbers has lanes words for each row. Only a wide decimal has several: in two's complement, the lowest first.
	numbers [][]uint64
	lanes   int
	// flip reverses the order of the words of a descending key.
	flip uint64
}

func newKeyWords(key Key, batches []vec.Batch) *keyWords {
	k := &keyWords{Key: key, lanes: 1, flip: math.MaxUint64 * uint64(vec.Bit(key.Descending))}
	hasNulls := false
	for _, b := range batches {
		a := b.Columns[key.Column]
		k.valid, hasNulls = append(k.valid, vec.Validity(a.Data())), hasNulls || a.NullN() > 0
		switch t, kind := a.DataType(), value.KindOf(a.DataType()); {
		case kind == value.KindString || kind == value.KindBinary:
			k.texts = append(k.texts, vec.StringsOf(a.Data()))
		case kind == value.KindDecimal && !value.StoredAsInteger(t):
			k.numbers, k.lanes = append(k.numbers, vec.View[uint64](vec.FixedBytes(a.Data()))), vec.Width(t)/8
		default:
			numbers := make([]uint64, b.Rows)
			value.OrderKeys(a, numbers)
			k.numbers = append(k.numbers, numbers)
		}
	}
	if !hasNulls {
		k.valid = nil
	}
	return k
}

// separateNulls moves the nulls to their end of the entries, and returns where the other end's rows stop or start.
func (k *keyWords) separateNulls(entries []entry) (boundary int) {
	for i, e := range entries {
		if k.valid[e.Chunk].Has(int(e.Row)) != k.NullsFirst {
			entries[i], entries[boundary] = entries[boundary], e
			boundary++
		}
	}
	return boundary
}

// load gives each entry the word of its value at this depth, counted from 0.
func (k *keyWords) load(entries []entry, depth int) {
	if k.texts != nil {
		for i, e := range entries {
			entries[i].word = textWord(k.texts[e.Chunk].At(int(e.Row))[depth*textBytes:]) ^ k.flip
		}
		return
	}
	flip, lanes, lane := k.flip, k.lanes, k.lanes-1-depth
	if lanes > 1 && depth == 0 {
		flip ^= signBit
	}
	for i, e := range entries {
		entries[i].word = k.numbers[e.Chunk][int(e.Row)*lanes+lane] ^ flip
	}
}

func textWord(text []byte) uint64 {
	if len(text) > textBytes {
		return binary.BigEndian.Uint64(text)&^0xFF | (textBytes + 1)
	}
	word := uint64(len(text))
	for i, c := range text {
		word |= uint64(c) << (56 - 8*i)
	}
	return word
}

// continues reports whether values that have this word at this depth have another after it.
func (k *keyWords) continues(word uint64, depth int) bool {
	if k.texts != nil {
		return byte(word^k.flip) > textBytes
	}
	return depth+1 < k.lanes
}
