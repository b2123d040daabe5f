package order

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// encode returns an integer for each row of the chunks, in the order of the values, with nulls
// first. Codes compare only with others of the same call.
func encode(arena *vec.Arena, chunks []arrow.Array) []uint64 {
	total := 0
	for _, chunk := range chunks {
		total += chunk.Len()
	}
	codes := vec.Alloc[uint64](arena, total)
	if arrow.IsBinaryLike(chunks[0].DataType().ID()) {
		rankStrings(chunks, codes)
		placeNulls(chunks, codes)
		return codes
	}
	rest := codes
	for _, chunk := range chunks {
		own := rest[:chunk.Len()]
		if !value.OrderKeys(chunk, own) {
			rankWide(chunks, codes)
			return codes
		}
		rest = rest[len(own):]
	}
	if !placeNulls(chunks, codes) {
		rankWide(chunks, codes)
	}
	return codes
}

// placeNulls gives nulls the code 0 and adds 1 to the other codes if one of them is 0. It fails
// if that would overflow.
func placeNulls(chunks []arrow.Array, codes []uint64) bool {
	if !slices.ContainsFunc(chunks, func(a arrow.Array) bool { return a.NullN() > 0 }) {
		return true
	}
	lift := uint64(one(slices.Contains(codes, 0)))
	if lift == 1 && slices.Contains(codes, math.MaxUint64) {
		return false
	}
	for _, chunk := range chunks {
		valid := vec.Validity(chunk.Data())
		for i, code := range codes[:chunk.Len()] {
			codes[i] = (code + lift) * uint64(one(valid.Has(i)))
		}
		codes = codes[chunk.Len():]
	}
	return true
}

// rankStrings codes strings by their rank, and leaves nulls to placeNulls. If a chunk repeats its
// values, it sorts only the distinct ones.
func rankStrings(chunks []arrow.Array, ranks []uint64) {
	distinct, indices, total := make([]arrow.Array, len(chunks)), make([][]int32, len(chunks)), 0
	var d vec.Dictionary
	var arena vec.Arena
	for i, chunk := range chunks {
		data := chunk.Data()
		distinct[i] = array.MakeFromData(vec.NewData(data.DataType(), data.Len(), nil, [][]byte{vec.Raw(vec.Offsets[int32](data)), vec.Buffer(data, 2)}))
		if d.FindStrings(&arena, distinct[i]) != nil {
			distinct[i], indices[i] = vec.Take(distinct[i], d.Firsts), slices.Clone(d.Indices)
		}
		total += distinct[i].Len()
		arena.Reset()
	}
	sorted := make([]uint64, total)
	rankWide(distinct, sorted)
	for i, chunk := range chunks {
		own := sorted[:distinct[i].Len()]
		copy(ranks, own)
		for row, entry := range indices[i] {
			ranks[row] = own[entry]
		}
		ranks, sorted = ranks[chunk.Len():], sorted[len(own):]
	}
}

// rankWide codes strings and wide numbers by their rank. It sorts on eight bytes at a time, and
// reads further only among rows that still tie.
func rankWide(chunks []arrow.Array, ranks []uint64) {
	key := encodeKeys(chunks, len(ranks))
	type tie struct{ from, to, depth int }
	rows := sequence(0, len(ranks))
	var radix sorter
	for ties := []tie{{0, len(rows), 0}}; len(ties) > 0; {
		t := ties[len(ties)-1]
		ties = ties[:len(ties)-1]
		tied := rows[t.from:t.to]
		if allEqual(tied, key, t.depth) {
			for _, row := range tied {
				ranks[row] = uint64(t.from)
			}
			continue
		}
		for _, row := range tied {
			ranks[row] = word(key(row), t.depth)
		}
		radix.sort(tied, ranks)
		for from, to := 0, 1; from < len(tied); from, to = to, to+1 {
			for to < len(tied) && ranks[tied[to]] == ranks[tied[from]] {
				to++
			}
			if to-from == 1 {
				ranks[tied[from]] = uint64(t.from + from)
			} else {
				ties = append(ties, tie{t.from + from, t.from + to, t.depth + 8})
			}
		}
	}
}

// encodeKeys returns a look-up of each row's value.Key. No key is a prefix of another.
func encodeKeys(chunks []arrow.Array, rows int) func(row int32) []byte {
	size := int64(4 * rows)
	for _, chunk := range chunks {
		size += vec.Bytes(chunk)
	}
	text, ends := make([]byte, 0, size), make([]int, 1, rows+1)
	for i, chunk := range chunks {
		for row := range chunk.Len() {
			text = value.AppendKey(text, chunks[i:i+1], row)
			ends = append(ends, len(text))
		}
	}
	return func(row int32) []byte { return text[ends[row]:ends[row+1]] }
}

func allEqual(rows []int32, key func(int32) []byte, depth int) bool {
	tail := func(row int32) []byte {
		k := key(row)
		return k[min(depth, len(k)):]
	}
	return !slices.ContainsFunc(rows, func(row int32) bool { return !bytes.Equal(tail(row), tail(rows[0])) })
}

// word returns the eight bytes of key that start at depth, padded with zeros.
func word(key []byte, depth int) uint64 {
	if depth+8 <= len(key) {
		return binary.BigEndian.Uint64(key[depth:])
	}
	var padded [8]byte
	copy(padded[:], key[min(depth, len(key)):])
	return binary.BigEndian.Uint64(padded[:])
}

func sequence(from, to int) []int32 { return sequenceIn(nil, from, to) }

func sequenceIn(arena *vec.Arena, from, to int) []int32 {
	rows := vec.Alloc[int32](arena, to-from)
	for i := range rows {
		rows[i] = int32(from + i)
	}
	return rows
}

// A sorter orders rows by their codes in linear time, and keeps its scratch space between calls.
type sorter struct{ scratch []int32 }

const maxDigitBits = 10

func (s *sorter) sort(rows []int32, codes []uint64) {
	if len(rows) < 48 {
		slices.SortStableFunc(rows, func(a, b int32) int { return cmp.Compare(codes[a], codes[b]) })
		return
	}
	low, high := extent(rows, codes)
	s.scratch = slices.Grow(s.scratch[:0], len(rows))
	from, to := rows, s.scratch[:len(rows)]
	// Wider digits take fewer passes, while the rows are enough to repay the counters.
	width := bits.Len64(high - low)
	most := min(max(bits.Len(uint(len(rows)))-2, 8), maxDigitBits)
	passes := (width + most - 1) / most
	for pass := range passes {
		digitBits := (width + passes - 1) / passes
		sortByDigit(to, from, codes, low, uint(pass*digitBits), 1<<digitBits-1)
		from, to = to, from
	}
	copy(rows, from)
}

// sortByDigit copies rows in order of one digit of their codes less low, and keeps the order of those that tie.
func sortByDigit(to, from []int32, codes []uint64, low uint64, shift uint, mask uint64) {
	var next [1 << maxDigitBits]int32
	shift, mask = shift&63, mask&(1<<maxDigitBits-1)
	for _, row := range from {
		next[(codes[row]-low)>>shift&mask]++
	}
	var start int32
	for digit, count := range next[:mask+1] {
		next[digit], start = start, start+count
	}
	for _, row := range from {
		digit := (codes[row] - low) >> shift & mask
		to[next[digit]] = row
		next[digit]++
	}
}

func extent(rows []int32, codes []uint64) (low, high uint64) {
	low = math.MaxUint64
	for _, row := range rows {
		low, high = min(low, codes[row]), max(high, codes[row])
	}
	return low, high
}
