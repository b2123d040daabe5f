package vec

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// The ids that Find gives to a null, and to a value that is not in the set.
const (
	NullID    = -1
	UnknownID = -2
)

// ValueSet numbers distinct values in the order that they were added.
type ValueSet map[string]int32

// NewValueSet numbers the rows of an array that has no repeats or nulls.
func NewValueSet(values arrow.Array) ValueSet {
	set := make(ValueSet, values.Len())
	set.Add(values.Data(), values.Len())
	return set
}

// Find returns the id of each row, and whether any is UnknownID.
func (s ValueSet) Find(d arrow.ArrayData) (ids []int32, unknown bool) {
	ids = make([]int32, d.Len())
	keys, valid := keysOf(d), Validity(d)
	var last []byte // Sorted and clustered rows come in runs.
	id := int32(NullID)
	for row := range ids {
		if !valid.Has(row) {
			ids[row] = NullID
			continue
		}
		if key := keys.at(row); id == NullID || !bytes.Equal(key, last) {
			var ok bool
			if id, ok = s[string(key)]; !ok {
				id, unknown = UnknownID, true
			}
			last = key
		}
		ids[row] = id
	}
	return ids, unknown
}

// Positions returns the row of known that holds each of values, or a negative number if none does.
// Neither array has repeats or nulls. The rows that both start with are compared, and not hashed.
func Positions(known, values arrow.Array) []int32 {
	a, b := keysOf(known.Data()), keysOf(values.Data())
	positions, same := make([]int32, values.Len()), 0
	for ; same < min(known.Len(), values.Len()) && bytes.Equal(a.at(same), b.at(same)); same++ {
		positions[same] = int32(same)
	}
	rest := ValueSet{}
	for row := same; row < known.Len(); row++ {
		rest[string(a.at(row))] = int32(row)
	}
	ids, _ := rest.Find(SliceData(values.Data(), same, values.Len()))
	return append(positions[:same], ids...)
}

// Difference is the distinct values of a plain array, less those that are subtracted.
type Difference struct {
	set ValueSet
	// rows holds each value's first row, or NullID once it is subtracted.
	rows []int32
}

// NewDifference starts with all of d's values.
func NewDifference(d arrow.ArrayData) Difference {
	set := ValueSet{}
	return Difference{set, set.Add(d, d.Len())}
}

// Subtract takes away the values of an array of the same type.
func (f Difference) Subtract(d arrow.ArrayData) Difference {
	ids, _ := f.set.Find(d)
	for _, id := range ids {
		if id >= 0 {
			f.rows[id] = NullID
		}
	}
	return f
}

// Rows returns the first row of each value that is left.
func (f Difference) Rows() []int32 {
	return slices.DeleteFunc(slices.Clone(f.rows), func(row int32) bool { return row == NullID })
}

// Add numbers d's new values, and returns the first row of each. It gives up, with the set
// changed, as soon as there are more than limit values in all.
func (s ValueSet) Add(d arrow.ArrayData, limit int) (firstRows []int32) {
	keys, valid := keysOf(d), Validity(d)
	for row := 0; row < d.Len() && len(s) <= limit; row++ {
		if !valid.Has(row) {
			continue
		}
		if _, ok := s[string(keys.at(row))]; !ok {
			s[string(keys.at(row))] = int32(len(s))
			firstRows = append(firstRows, int32(row))
		}
	}
	return firstRows
}

// keys holds a byte string for each row of a flat or struct array. Two are equal only if the values are.
type keys struct {
	bytes   []byte
	offsets []int32 // nil if every key has the same width
	width   int
}

func (k *keys) at(row int) []byte {
	if k.offsets == nil {
		return k.bytes[row*k.width:][:k.width]
	}
	return k.bytes[k.offsets[row]:k.offsets[row+1]]
}

func keysOf(d arrow.ArrayData) keys {
	switch d.DataType().ID() {
	case arrow.NULL:
		return keys{}
	case arrow.STRING, arrow.BINARY:
		return keys{bytes: Buffer(d, 2), offsets: Offsets[int32](d)}
	case arrow.STRUCT:
		return structKeys(d)
	case arrow.BOOL:
		flags, bits := make([]bool, d.Len()), Bits{Bytes: Buffer(d, 1), Offset: d.Offset()}
		for row := range flags {
			flags[row] = bits.Has(row)
		}
		return keys{bytes: Raw(flags), width: 1}
	}
	return keys{bytes: FixedBytes(d), width: Width(d.DataType())}
}

// structKeys joins the fields' keys, each after its length plus one; a null is a lone zero.
func structKeys(d arrow.ArrayData) keys {
	var fields []keys
	var valid []Bits
	for i := range d.Children() {
		child := StructField(d, i)
		fields, valid = append(fields, keysOf(child)), append(valid, Validity(child))
	}
	joined := keys{offsets: make([]int32, d.Len()+1)}
	for row := range d.Len() {
		for i := range fields {
			if key := fields[i].at(row); valid[i].Has(row) {
				joined.bytes = append(binary.AppendUvarint(joined.bytes, uint64(len(key)+1)), key...)
			} else {
				joined.bytes = append(joined.bytes, 0)
			}
		}
		joined.offsets[row+1] = int32(len(joined.bytes))
	}
	return joined
}
