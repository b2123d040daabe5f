package join

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// None is the source row of a target row that has no match.
const None = -1

// Index finds the rows of a block of the source by their keys.
type Index struct {
	Source vec.Batch

	join *Join
	// slots is a hash table with linear probing. Its size is a power of two.
	slots []slot
	// taken marks the rows that have been matched, or that another row of the same key replaced.
	taken []bool
}

// slot holds a row counted from 1, so that the zero slot is empty, and the high half of its hash.
type slot struct {
	tag uint32
	row int32
}

func (j *Join) index(b vec.Batch) (*Index, error) {
	x := &Index{Source: b, join: j, slots: make([]slot, 1<<bits.Len(uint(b.Rows*3/2))), taken: make([]bool, b.Rows)}
	if b.Rows == 0 {
		return x, nil
	}
	keys, unmatchable := b.Columns[:len(j.Keys)], j.NullKeys(b)
	for row, hash := range predicate.HashKeys(keys) {
		if unmatchable != nil && unmatchable[row] {
			continue
		}
		s := x.slotOf(keys, row, hash)
		if s.row != 0 {
			earlier := int(s.row - 1)
			replaces, err := j.Repeated(b, earlier, row)
			if err != nil {
				return nil, err
			}
			if x.taken[earlier], x.taken[row] = replaces, !replaces; !replaces {
				continue
			}
		}
		*s = slot{uint32(hash >> 32), int32(row + 1)}
	}
	return x, nil
}

// NullKeys marks the rows whose key has a null that matches nothing. It returns nil if there are none.
func (j *Join) NullKeys(b vec.Batch) (marks []bool) {
	for i, key := range j.Keys {
		a := b.Columns[i]
		if key.NullsMatch || a.NullN() == 0 {
			continue
		}
		if marks == nil {
			marks = make([]bool, b.Rows)
		}
		for row := range marks {
			marks[row] = marks[row] || value.View(a, row).IsNull()
		}
	}
	return marks
}

// slotOf returns the slot that holds a row's key, or else the empty slot where it belongs.
func (x *Index) slotOf(keys []arrow.Array, row int, hash uint64) *slot {
	for at := hash; ; at++ {
		s := &x.slots[at&uint64(len(x.slots)-1)]
		if s.row == 0 || s.tag == uint32(hash>>32) && x.equal(int(s.row-1), keys, row) {
			return s
		}
	}
}

func (x *Index) equal(sourceRow int, keys []arrow.Array, row int) bool {
	for i, a := range keys {
		if value.Compare(value.View(x.Source.Columns[i], sourceRow), value.View(a, row)) != 0 {
			return false
		}
	}
	return true
}

// Find returns the source row that has the key of each row of the target, or None.
func (x *Index) Find(target vec.Batch) []int32 {
	keys, found := target.Columns[:len(x.join.Keys)], make([]int32, target.Rows)
	for row, hash := range predicate.HashKeys(keys) {
		found[row] = x.slotOf(keys, row, hash).row - 1
	}
	return found
}

// Match records that a source row has a match, and reports whether that is its first.
func (x *Index) Match(row int32) (first bool) {
	first, x.taken[row] = !x.taken[row], true
	return first
}

// Unmatched returns the source rows that Match was not given, less the repeats that were dropped.
func (x *Index) Unmatched() (rows []int32) {
	for row, taken := range x.taken {
		if !taken {
			rows = append(rows, int32(row))
		}
	}
	return rows
}
