package cast

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
	"flightd/internal/simd"
	"flightd/internal/vec"
)

// normalizer checks the values of one field that was sent, and gives them its plain type.
//
// Its results are normalized: they start at offset 0, a null list has no items, and the children of
// a null struct or fixed-size list are null. So later steps need not look at a value's parents.
type normalizer struct {
	plain      arrow.DataType
	children   []*normalizer // a dictionary has one, for its values
	memory     *MemoryLimit
	dictionary *dictionary // the last one seen
}

func newNormalizer(sent arrow.Field, memory *MemoryLimit) *normalizer {
	f := &normalizer{plain: vec.PlainOf(sent), memory: memory}
	fields := vec.Children(sent.Type)
	if sent.Type.ID() == arrow.DICTIONARY {
		fields = []arrow.Field{{Type: vec.ValueType(sent.Type), Metadata: sent.Metadata}}
	}
	for _, field := range fields {
		f.children = append(f.children, newNormalizer(field, memory))
	}
	if m, ok := f.plain.(*arrow.MapType); ok {
		f.children[0].plain = m.Elem() // Unlike any other plain struct's fields, a key is not nullable.
	}
	return f
}

// normalize takes an array that has passed checkSizes. Rows outside live have a null parent, and become null.
func (f *normalizer) normalize(d arrow.ArrayData, live vec.Bits) (arrow.ArrayData, error) {
	n := d.Len()
	if d.DataType().ID() == arrow.NULL {
		return vec.NewData(f.plain, n, nil, nil), f.memory.Add(int64(n)) // Nulls take no space in a message, so it bounds nothing.
	}
	valid := vec.Validity(d).And(live, n)
	var buffers [][]byte
	var err error
	switch t := d.DataType().(type) {
	case *arrow.DictionaryType:
		return f.decode(d, valid)
	case *arrow.StructType:
		fields := make([]arrow.ArrayData, len(f.children))
		for i, child := range f.children {
			if fields[i], err = child.normalize(vec.StructField(d, i), valid); err != nil {
				return nil, inField(err, t.Field(i).Name)
			}
		}
		return vec.NewData(f.plain, n, valid.Aligned(n), nil, fields...), nil
	case arrow.ListLikeType:
		return f.normalizeLists(d, valid)
	case *arrow.BooleanType:
		buffers = [][]byte{vec.Bits{Bytes: vec.Buffer(d, 1), Offset: d.Offset()}.Aligned(n)}
	case arrow.DecimalType:
		buffers, err = [][]byte{vec.FixedBytes(d)}, checkPrecision(d, t, valid)
	case *arrow.Date64Type:
		buffers, err = [][]byte{vec.FixedBytes(d)}, checkWholeDays(d, valid)
	case arrow.FixedWidthDataType:
		buffers = [][]byte{vec.FixedBytes(d)}
	default:
		buffers, err = f.normalizeStrings(d, valid)
	}
	if err != nil {
		return nil, err
	}
	return vec.NewData(f.plain, n, valid.Aligned(n), buffers), nil
}

// checkOffsets requires d's offsets to rise, to stay within limit and to span at most 32 bits.
func checkOffsets(d arrow.ArrayData, limit int) error {
	if d.DataType().Layout().Buffers[1].ByteWidth == 8 {
		return checkRising(vec.Offsets[int64](d), limit)
	}
	offsets := vec.Offsets[int32](d)
	if offsets[0] >= 0 && int(offsets[len(offsets)-1]) <= limit && simd.Rises(offsets) {
		return nil
	}
	return checkRising(offsets, limit)
}

func checkRising[O int32 | int64](offsets []O, limit int) error {
	var previous O
	for i, offset := range offsets {
		if offset < previous || int(offset) > limit {
			return refuse(max(i-1, 0), "the offset %d is out of order or out of bounds", offset)
		}
		previous = offset
	}
	return checkSpan(int64(previous - offsets[0]))
}

func checkSpan(span int64) error {
	if span > math.MaxInt32 {
		return fault.Exhausted("the batch has over 2 GiB of strings or list items; send smaller batches")
	}
	return nil
}
