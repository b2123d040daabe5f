package cast

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/fault"
	"flightd/internal/vec"
)

// dictionary is a dictionary that was sent, prepared once for all the batches that share it.
type dictionary struct {
	sent   arrow.ArrayData
	values arrow.Array // plain
	padded arrow.Array // the values and then a null
	sizes  []int64     // of each row of padded
	// converted caches the result of Caster.Dictionary.
	converted arrow.ArrayData
}

func (f *normalizer) prepare(sent arrow.ArrayData) (*dictionary, error) {
	if f.dictionary != nil && f.dictionary.sent == sent {
		return f.dictionary, nil
	}
	if err := f.memory.Add(8 * int64(sent.Len())); err != nil {
		return nil, err
	}
	values, err := f.children[0].normalize(sent, vec.Bits{})
	if err != nil {
		return nil, fault.Invalid("its dictionary is refused: %v", err)
	}
	padded := vec.Concat([]arrow.Array{array.MakeFromData(values), vec.Nulls(f.plain, 1)})
	sizes := make([]int64, padded.Len())
	for i := range sizes {
		sizes[i] = vec.RangeBytes(padded.Data(), i, i+1)
	}
	f.dictionary = &dictionary{sent: sent, values: vec.Slice(padded, 0, sent.Len()), padded: padded, sizes: sizes}
	return f.dictionary, nil
}

// decode replaces a dictionary array's indices with their values.
func (f *normalizer) decode(d arrow.ArrayData, valid vec.Bits) (arrow.ArrayData, error) {
	if dictionaryOf(d) == nil { // Only an empty array may lack one.
		return vec.Nulls(f.plain, 0).Data(), nil
	}
	dictionary, err := f.prepare(d.Dictionary())
	if err != nil {
		return nil, err
	}
	indices := array.NewData(d.DataType().(*arrow.DictionaryType).IndexType, d.Len(), d.Buffers(), nil, 0, d.Offset())
	rows, count, total := vec.Numbers[int32](indices), dictionary.values.Len(), int64(0)
	var wide []uint64 // rows holds only the low half of a 64-bit index.
	if vec.Width(indices.DataType()) == 8 {
		wide = vec.Values[uint64](indices)
	}
	for row, index := range rows {
		if !valid.Has(row) {
			rows[row] = int32(count)
		} else if index < 0 || int(index) >= count || wide != nil && wide[row] != uint64(index) {
			return nil, refuse(row, "the index %s is outside the dictionary of %d values", FormatValue(indices, row), count)
		}
		total += dictionary.sizes[rows[row]]
	}
	if err := f.memory.Add(total); err != nil {
		return nil, err
	}
	if valid.Bytes == nil {
		return vec.Take(dictionary.values, rows).Data(), nil
	}
	return vec.Take(dictionary.padded, rows).Data(), nil
}
