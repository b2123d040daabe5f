package sorter

import (
	"context"
	"iter"
	"math/bits"
	"runtime"
	"sync"

	"flightd/internal/parallel"
	"flightd/internal/vec"
)

const (
	entryBytes = 16
	// insertionRows is the most entries that are ordered by insertion.
	insertionRows = 24
	maxDigitBits  = 11
	// taskRows is about how many entries are worth a goroutine.
	taskRows = 16 << 10
)

// entry is a row, with the word of its keys that is being compared.
type entry struct {
	word uint64
	vec.Ref
}

// span is entries that are in the right place as a whole, and have yet to be ordered among themselves. They are
// equal in the keys before key, and in that key's words before depth.
type span struct {
	from, to   int
	key, depth int
	// loaded says that the entries hold their words for that key and depth.
	loaded bool
}

// radixSort orders entries from the most significant bits of their keys down. It reads a later word or key only for
// rows that tie so far, and leaves the rows after the limit unordered.
type radixSort struct {
	// keys are made on first use, as a later key is often not needed.
	keys             []func() *keyWords
	entries, scratch []entry
	limit            int
}

// order returns the first limit rows of the batches, in order. limit is at most the number of rows.
func order(ctx context.Context, batches []vec.Batch, keys []Key, rows, limit int) ([]entry, error) {
	r := &radixSort{entries: make([]entry, 0, rows), scratch: make([]entry, rows), limit: limit}
	for chunk, b := range batches {
		for row := range int32(b.Rows) {
			r.entries = append(r.entries, entry{Ref: vec.Ref{Chunk: int32(chunk), Row: row}})
		}
	}
	for _, key := range keys {
		r.keys = append(r.keys, sync.OnceValue(func() *keyWords { return newKeyWords(key, batches) }))
	}
	return r.entries[:limit], r.finish(ctx, r.push(nil, span{to: rows}))
}

// finish orders a stack of spans, and those that they divide into.
func (r *radixSort) finish(ctx context.Context, stack []span) error {
	for len(stack) > 0 {
		s := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; s.to-s.from < 2*taskRows {
			stack = r.divide(stack, s)
			continue
		}
		// Long ties divide into one part many times over, which must not nest.
		parts := r.divide(nil, s)
		if len(parts) <= 1 && ctx.Err() == nil {
			stack = append(stack, parts...)
		} else if err := parallel.Each(ctx, runtime.GOMAXPROCS(0), tasks(parts), r.finish); err != nil {
			return err
		}
	}
	return nil
}

// tasks groups spans by taskRows.
func tasks(spans []span) iter.Seq[[]span] {
	return func(yield func([]span) bool) {
		first, rows := 0, 0
		for i, s := range spans {
			if rows += s.to - s.from; rows >= taskRows || i == len(spans)-1 {
				if !yield(spans[first : i+1 : i+1]) {
					return
				}
				first, rows = i+1, 0
			}
		}
	}
}

// push adds a span to the stack if it has anything to order.
func (r *radixSort) push(stack []span, s span) []span {
	if s.to-s.from < 2 || s.from >= r.limit || s.key == len(r.keys) {
		return stack
	}
	return append(stack, s)
}

// divide orders a span in part, and pushes the spans that remain.
func (r *radixSort) divide(stack []span, s span) []span {
	key := r.keys[s.key]()
	if !s.loaded {
		if s.depth == 0 && key.valid != nil {
			boundary, nulls := s.from+key.separateNulls(r.entries[s.from:s.to]), span{from: s.from, to: s.to, key: s.key + 1}
			if key.NullsFirst {
				nulls.to, s.from = boundary, boundary
			} else {
				s.to, nulls.from = boundary, boundary
			}
			stack = r.push(stack, nulls)
		}
		key.load(r.entries[s.from:s.to], s.depth)
	}
	entries := r.entries[s.from:s.to]
	if len(entries) <= insertionRows {
		return r.insert(stack, s)
	}
	low, high := entries[0].word, entries[0].word
	for _, e := range entries {
		low, high = min(low, e.word), max(high, e.word)
	}
	if low == high {
		return r.pushTie(stack, s)
	}
	return r.distribute(stack, s, low, high)
}

// pushTie pushes a span whose words are equal, to be ordered by the next word.
func (r *radixSort) pushTie(stack []span, s span) []span {
	if r.keys[s.key]().continues(r.entries[s.from].word, s.depth) {
		return r.push(stack, span{from: s.from, to: s.to, key: s.key, depth: s.depth + 1})
	}
	return r.push(stack, span{from: s.from, to: s.to, key: s.key + 1})
}

// insert orders a short span by its words.
func (r *radixSort) insert(stack []span, s span) []span {
	entries := r.entries[s.from:s.to]
	for i, e := range entries {
		for ; i > 0 && entries[i-1].word > e.word; i-- {
			entries[i] = entries[i-1]
		}
		entries[i] = e
	}
	for first, i := 0, 1; i <= len(entries); i++ {
		if i < len(entries) && entries[i].word == entries[first].word {
			continue
		}
		if i-first > 1 {
			stack = r.pushTie(stack, span{from: s.from + first, to: s.from + i, key: s.key, depth: s.depth})
		}
		first = i
	}
	return stack
}

// distribute orders a span by the highest bits in which its words differ. They lie from low to high.
func (r *radixSort) distribute(stack []span, s span, low, high uint64) []span {
	entries, scratch := r.entries[s.from:s.to], r.scratch[s.from:s.to]
	digitBits := min(maxDigitBits, bits.Len(uint(len(entries)))-2)
	shift := uint(max(0, bits.Len64(high-low)-digitBits)) & 63
	var buckets [1 << maxDigitBits]int
	next := buckets[:(high-low)>>shift+1]
	for _, e := range entries {
		next[(e.word-low)>>shift]++
	}
	start := 0
	for digit, count := range next {
		stack = r.push(stack, span{s.from + start, s.from + start + count, s.key, s.depth, true})
		next[digit], start = start, start+count
	}
	for _, e := range entries {
		digit := (e.word - low) >> shift
		scratch[next[digit]] = e
		next[digit]++
	}
	copy(entries, scratch)
	return stack
}
