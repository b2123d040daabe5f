package aggregate

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate/form"
	"flightd/internal/vec"
)

// A keyColumn numbers the distinct values of one key, null among them. It uses one of its two sets.
type keyColumn struct {
	t     arrow.DataType
	words wordSet
	texts textSet
	// null is the number of null plus one, or zero if there has been none.
	null int32
}

func (k *keyColumn) len() int { return k.words.len() + k.texts.len() }

// number returns the number of each row's value.
func (k *keyColumn) number(arena *vec.Arena, c vec.Column) []int32 {
	n := c.Len()
	if rows, some := selectRows(arena, n, vec.Column{}, []vec.Column{c}); some {
		numbers, null := vec.Alloc[int32](arena, n), k.numberNull()
		for i := range numbers {
			numbers[i] = null
		}
		if len(rows) > 0 {
			for i, number := range k.number(arena, c.Take(arena, rows)) {
				numbers[rows[i]] = number
			}
		}
		return numbers
	}
	if c.Entries != nil {
		return numberUsed(arena, vec.Values[uint16](c.Values.Data()), c.Entries.Len(), func(used []int32) []int32 {
			entries := vec.ColumnOf(c.Entries)
			if len(used) < entries.Len() {
				entries = entries.Take(arena, used)
			}
			return k.number(arena, entries)
		})
	}
	numbers := vec.Alloc[int32](arena, n)
	if form.HasWords(k.t) {
		k.words.number(arena, form.Words(arena, c), numbers)
	} else {
		k.texts.number(arena, form.JoinedTexts(arena, c.Plain(arena)), numbers)
	}
	return numbers
}

func (k *keyColumn) numberNull() int32 {
	switch {
	case k.null != 0:
	case form.HasWords(k.t):
		k.null = k.words.append(0)
		k.words.null = k.null
	default:
		k.null = k.texts.append(nil)
	}
	return k.null - 1
}

// values returns the values that have these numbers.
func (k *keyColumn) values(numbers []int32) arrow.Array {
	var valid []byte
	if k.null != 0 {
		valid = form.Bitmap(len(numbers), func(i int) bool { return numbers[i] != k.null-1 })
	}
	if form.HasWords(k.t) {
		return form.FromWords(k.t, valid, form.Gather(nil, k.words.words, numbers))
	}
	texts := make([]string, len(numbers))
	for i, number := range numbers {
		text := k.texts.at(number)
		texts[i] = unsafe.String(unsafe.SliceData(text), len(text))
	}
	return form.FromTexts(k.t, valid, texts)
}

// A pairSet numbers distinct pairs of numbers. It packs each pair in a word, with no more bits than the second
// needs, so that small numbers make words that lie close together.
type pairSet struct {
	wordSet
	shift int
}

// number replaces each first number by that of its pair. The second numbers are below limit.
func (p *pairSet) number(arena *vec.Arena, first, second []int32, limit int) {
	if shift := bits.Len(uint(limit - 1)); shift > p.shift {
		for i, word := range p.words {
			p.words[i] = word>>p.shift<<shift | word&(1<<p.shift-1)
		}
		free(p.index)
		p.shift, p.index, p.hashed = shift, nil, false
	}
	words, shift := vec.Alloc[int64](arena, len(first)), p.shift&63
	first, second = first[:len(words)], second[:len(words)]
	for i := range words {
		words[i] = int64(first[i])<<shift | int64(second[i])
	}
	p.wordSet.number(arena, words, first)
}

// split is the inverse of number.
func (p *pairSet) split(pairs []int32) (first, second []int32) {
	first, second = make([]int32, len(pairs)), make([]int32, len(pairs))
	for i, pair := range pairs {
		first[i], second[i] = int32(p.words[pair]>>p.shift), int32(p.words[pair]&(1<<p.shift-1))
	}
	return first, second
}

// A grouper gives each distinct row of keys a group number. With one key, that is the number of its value. Each
// further key is paired with those before it: for keys a, b and c, the group is the number of ((a, b), c).
type grouper struct {
	columns []keyColumn
	pairs   []pairSet
}

func newGrouper(types []arrow.DataType) grouper {
	g := grouper{make([]keyColumn, len(types)), make([]pairSet, max(0, len(types)-1))}
	for i, t := range types {
		g.columns[i].t = t
	}
	return g
}

// len returns the number of groups. With no keys there is always one.
func (g *grouper) len() int {
	switch len(g.columns) {
	case 0:
		return 1
	case 1:
		return g.columns[0].len()
	}
	return g.pairs[len(g.pairs)-1].len()
}

func (g *grouper) expect(groups int) {
	switch first := &g.columns[0]; {
	case len(g.pairs) > 0:
		g.pairs[len(g.pairs)-1].words = allocate[int64](groups)[:0]
	case form.HasWords(first.t):
		first.words.words = allocate[int64](groups)[:0]
	default:
		first.texts.ends = allocate[int](groups)[:0]
	}
}

func (g *grouper) size() (bytes int) {
	for i := range g.columns {
		bytes += g.columns[i].words.size() + g.columns[i].texts.size()
	}
	for i := range g.pairs {
		bytes += g.pairs[i].size()
	}
	return bytes
}

func (g *grouper) free() {
	for i := range g.columns {
		g.columns[i].words.free()
		g.columns[i].texts.free()
	}
	for i := range g.pairs {
		g.pairs[i].free()
	}
}

// isDirect reports whether the look-up of a group needs no hash table.
func (g *grouper) isDirect() bool {
	if len(g.pairs) > 0 {
		return !g.pairs[len(g.pairs)-1].hashed
	}
	return len(g.columns) == 0 || form.HasWords(g.columns[0].t) && !g.columns[0].words.hashed
}

// assign finds or makes the groups of one or more rows.
func (g *grouper) assign(arena *vec.Arena, rows int, keys []vec.Column) *assignment {
	a := &assignment{rows: rows, arena: arena}
	if len(keys) == 0 {
		a.runs = []run{{to: int32(rows)}}
		return a
	}
	starts := runStarts(arena, rows, keys)
	if starts == nil {
		a.groups = g.number(arena, keys)
		return a
	}
	a.runs = vec.Alloc[run](arena, len(starts))
	end := int32(rows)
	for i, group := range slices.Backward(g.number(arena, takeAll(arena, keys, starts))) {
		a.runs[i], end = run{group, starts[i], end}, starts[i]
	}
	return a
}

func (g *grouper) number(arena *vec.Arena, keys []vec.Column) []int32 {
	if len(keys) > 1 {
		if numbers := g.numberCodes(arena, keys); numbers != nil {
			return numbers
		}
	}
	numbers := g.columns[0].number(arena, keys[0])
	for i := range g.pairs {
		column := &g.columns[i+1]
		second := column.number(arena, keys[i+1])
		g.pairs[i].number(arena, numbers, second, column.len())
	}
	return numbers
}

// keys returns the keys of some groups.
func (g *grouper) keys(groups []int32) []arrow.Array {
	keys := make([]arrow.Array, len(g.columns))
	for i := range slices.Backward(keys) {
		numbers := groups
		if i > 0 {
			groups, numbers = g.pairs[i-1].split(groups)
		}
		keys[i] = g.columns[i].values(numbers)
	}
	return keys
}
