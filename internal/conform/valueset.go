package conform

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// Ids that number no value.
const (
	nullID    = -1
	unknownID = -2
)

// valueSet numbers distinct values in the order that they were added.
type valueSet map[string]int32

// newValueSet numbers the rows of an array that has no repeats or nulls.
func newValueSet(values arrow.Array) valueSet {
	set := make(valueSet, values.Len())
	set.add(values.Data(), values.Len())
	return set
}

// find returns the id of each row, and whether any is unknownID.
func (s valueSet) find(d arrow.ArrayData) (ids []int32, unknown bool) {
	ids = make([]int32, d.Len())
	keys, valid := keysOf(d), vec.Validity(d)
	var last []byte // Sorted and clustered rows come in runs.
	id := int32(nullID)
	for row := range ids {
		if !valid.Has(row) {
			ids[row] = nullID
			continue
		}
		if key := keys.at(row); id == nullID || !bytes.Equal(key, last) {
			var ok bool
			if id, ok = s[string(key)]; !ok {
				id, unknown = unknownID, true
			}
			last = key
		}
		ids[row] = id
	}
	return ids, unknown
}

// Positions returns where each of some categories stands among the known ones, or a negative
// number. It hashes only those that follow their common start.
func Positions(known, values arrow.Array) []int32 {
	a, b := keysOf(known.Data()), keysOf(values.Data())
	positions, same := make([]int32, values.Len()), 0
	for ; same < min(known.Len(), values.Len()) && bytes.Equal(a.at(same), b.at(same)); same++ {
		positions[same] = int32(same)
	}
	rest := valueSet{}
	for row := same; row < known.Len(); row++ {
		rest[string(a.at(row))] = int32(row)
	}
	ids, _ := rest.find(vec.SliceData(values.Data(), same, values.Len()))
	return append(positions[:same], ids...)
}

// Difference is the distinct values of a plain array, less those that are subtracted.
type Difference struct {
	set valueSet
	// rows holds each value's first row, or nullID once it is subtracted.
	rows []int32
}

// NewDifference starts with all of d's values.
func NewDifference(d arrow.ArrayData) Difference {
	set := valueSet{}
	return Difference{set, set.add(d, d.Len())}
}

// Subtract takes away the values of an array of the same type.
func (f Difference) Subtract(d arrow.ArrayData) Difference {
	ids, _ := f.set.find(d)
	for _, id := range ids {
		if id >= 0 {
			f.rows[id] = nullID
		}
	}
	return f
}

// Rows returns the first row of each value that is left.
func (f Difference) Rows() []int32 {
	return slices.DeleteFunc(slices.Clone(f.rows), func(row int32) bool { return row == nullID })
}

// add numbers d's new values, and returns the first row of each. It gives up, with the set
// changed, as soon as there are more than limit values in all.
func (s valueSet) add(d arrow.ArrayData, limit int) (firstRows []int32) {
	keys, valid := keysOf(d), vec.Validity(d)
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

// keys gives each row of a flat or struct array bytes that are equal just when the values are.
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
		return keys{bytes: vec.Buffer(d, 2), offsets: vec.Offsets[int32](d)}
	case arrow.STRUCT:
		return structKeys(d)
	case arrow.BOOL:
		flags, bits := make([]bool, d.Len()), vec.Bits{Bytes: vec.Buffer(d, 1), Offset: d.Offset()}
		for row := range flags {
			flags[row] = bits.Has(row)
		}
		return keys{bytes: vec.Raw(flags), width: 1}
	}
	return keys{bytes: vec.FixedBytes(d), width: vec.Width(d.DataType())}
}

// structKeys joins the fields' keys, each after its length plus one; a null is a lone zero.
func structKeys(d arrow.ArrayData) keys {
	var fields []keys
	var valid []vec.Bits
	for i := range d.Children() {
		child := structField(d, i)
		fields, valid = append(fields, keysOf(child)), append(valid, vec.Validity(child))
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
