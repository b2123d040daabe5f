package vector

import (
	"sync"

	"flightd/internal/fault"
	"flightd/internal/value"
)

// TupleSet answers (a, b) IN (SELECT …). A row is TRUE if it equals a tuple, NULL if it differs
// from one only where either has a null, and otherwise FALSE. It is safe for concurrent use.
//
// The tuples are grouped by which of their columns are null. To test a row against a group, the
// columns that are null in neither are looked up in a hash table, which is made when it is first needed.
type TupleSet struct {
	columns [][]value.Value
	scales  []int32
	groups  map[mask][]int32

	mu      sync.Mutex
	indexes map[[2]mask]index // by the group, and the columns that are left out
	room    int               // how many more tuples may be indexed
}

// mask has a bit for each column.
type mask = uint64

type index map[value.Key]struct{}

// The indexes hold each tuple at most maxCopies times, or else spareTuples in all. Three columns never need more.
const (
	maxCopies   = 8
	spareTuples = 1 << 18
)

// NewTupleSet takes up to 64 columns. Exact values, also those to be tested, have at most their column's scale.
func NewTupleSet(columns [][]value.Value, scales []int32) *TupleSet {
	t := &TupleSet{columns: columns, scales: scales, groups: map[mask][]int32{}, indexes: map[[2]mask]index{}}
	t.room = max(maxCopies*len(columns[0]), spareTuples)
	for row := range columns[0] {
		nulls := nullsOf(columns, row)
		t.groups[nulls] = append(t.groups[nulls], int32(row))
	}
	return t
}

func nullsOf(columns [][]value.Value, row int) (nulls mask) {
	for i := range columns {
		if columns[i][row].IsNull() {
			nulls |= 1 << i
		}
	}
	return nulls
}

func (t *TupleSet) appendKey(key []byte, columns [][]value.Value, row int, skipped mask) []byte {
	for i := range columns {
		if v := columns[i][row]; skipped>>i&1 == 0 && v.IsExact() {
			key = v.Rescale(t.scales[i], value.Floor).AppendKey(key)
		} else if skipped>>i&1 == 0 {
			key = v.AppendKey(key)
		}
	}
	return key
}

// lookUp is an index, with the columns that its keys leave out.
type lookUp struct {
	index   index
	skipped mask
}

// lookUps returns where to search for a row that has these nulls. Any exact match comes first.
func (t *TupleSet) lookUps(nulls mask) ([]lookUp, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := make([]lookUp, 0, len(t.groups))
	for group, rows := range t.groups {
		id := [2]mask{group, group | nulls}
		if t.indexes[id] == nil {
			if t.room -= len(rows); t.room < 0 {
				return nil, fault.Exhausted("the rows on both sides of IN (SELECT …) have nulls in too many combinations of columns; " +
					"leave out those rows with IS NOT NULL, or replace the nulls with coalesce")
			}
			var key []byte
			t.indexes[id] = make(index, len(rows))
			for _, row := range rows {
				key = t.appendKey(key[:0], t.columns, int(row), id[1])
				t.indexes[id][value.Key(key)] = struct{}{}
			}
		}
		if all = append(all, lookUp{t.indexes[id], id[1]}); id[1] == 0 {
			all[0], all[len(all)-1] = all[len(all)-1], all[0]
		}
	}
	return all, nil
}

// Test returns the result for each row of some columns.
func (t *TupleSet) Test(s *Scratch, columns [][]value.Value) (_ Vector, err error) {
	n, known := len(columns[0]), map[mask][]lookUp{}
	found, unknown := fill(s.NewInts(n), 0), fill(s.NewFlags(n), 0)
	var key []byte
	for row := range n {
		nulls := nullsOf(columns, row)
		places := known[nulls]
		if places == nil {
			if places, err = t.lookUps(nulls); err != nil {
				return Vector{}, err
			}
			known[nulls] = places
		}
		for _, place := range places {
			key = t.appendKey(key[:0], columns, row, place.skipped)
			if _, has := place.index[value.Key(key)]; has {
				if found[row] = 1; place.skipped != 0 {
					unknown[row] = 1
				}
				break
			}
		}
	}
	return OfInts(found, 0, unknown), nil
}
