package conform

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"flightd/internal/fault"
	"flightd/internal/vec"
)

// allowance bounds the memory that decoding one batch may take beyond its own. Views,
// dictionaries and nulls all let a small message stand for gigabytes.
type allowance struct {
	limit, spent int64
	reserve      func(bytes int64) error
}

func (a *allowance) spend(bytes int64) error {
	if a.spent += bytes; a.spent > a.limit {
		return fault.Exhausted("the batch decodes to over %d bytes; send smaller batches", a.limit)
	}
	if a.reserve == nil {
		return nil
	}
	return a.reserve(bytes)
}

// flattener checks the values of one field that was sent, and gives them its plain type.
//
// Its results are tidy: they start at offset 0, a null list has no items, and the children of
// a null struct or fixed-size list are null. So later steps need not look at a value's parents.
type flattener struct {
	plain      arrow.DataType
	children   []*flattener // a dictionary has one, for its values
	allowance  *allowance
	dictionary *dictionary // the last one seen
}

func newFlattener(sent arrow.DataType, allowance *allowance) *flattener {
	f := &flattener{plain: vec.Plain(sent), allowance: allowance}
	fields := children(sent)
	if sent.ID() == arrow.DICTIONARY {
		fields = []arrow.Field{{Type: valueType(sent)}}
	}
	for _, field := range fields {
		f.children = append(f.children, newFlattener(field.Type, allowance))
	}
	if m, ok := f.plain.(*arrow.MapType); ok {
		f.children[0].plain = m.Elem() // Unlike any other plain struct's fields, a key is not nullable.
	}
	return f
}

// flatten takes an array that has passed checkSizes. Rows outside live become null.
func (f *flattener) flatten(d arrow.ArrayData, live vec.Bits) (arrow.ArrayData, error) {
	n := d.Len()
	if d.DataType().ID() == arrow.NULL {
		return vec.NewData(f.plain, n, nil, nil), f.allowance.spend(int64(n)) // They take no space in a message.
	}
	valid := vec.Validity(d).And(live, n)
	var buffers [][]byte
	var err error
	switch t := d.DataType().(type) {
	case *arrow.DictionaryType:
		return f.decode(d, valid)
	case *arrow.StructType:
		return mapFields(d, f.plain, valid, func(i int, field arrow.ArrayData) (arrow.ArrayData, error) {
			return f.children[i].flatten(field, valid)
		})
	case arrow.ListLikeType:
		return f.flattenLists(d, valid)
	case *arrow.BooleanType:
		buffers = [][]byte{vec.Bits{Bytes: vec.Buffer(d, 1), Offset: d.Offset()}.Aligned(n)}
	case arrow.DecimalType:
		buffers, err = [][]byte{vec.FixedBytes(d)}, checkPrecision(d, t, valid)
	case *arrow.Date64Type:
		buffers, err = [][]byte{vec.FixedBytes(d)}, checkWholeDays(d, valid)
	case arrow.FixedWidthDataType:
		buffers = [][]byte{vec.FixedBytes(d)}
	default:
		buffers, err = f.flattenStrings(d, valid)
	}
	if err != nil {
		return nil, err
	}
	return vec.NewData(f.plain, n, valid.Aligned(n), buffers), nil
}

func (f *flattener) flattenLists(d arrow.ArrayData, valid vec.Bits) (arrow.ArrayData, error) {
	if f.plain.ID() != arrow.FIXED_SIZE_LIST {
		if err := checkOffsets(d, d.Children()[0].Len()); err != nil {
			return nil, err
		}
	}
	l := listsOf(d)
	l.valid = valid
	live := l.liveItems()
	var err error
	if l.items, err = f.children[0].flatten(l.items, live); err != nil {
		return nil, l.blame(err)
	}
	if live.Bytes != nil && f.plain.ID() != arrow.FIXED_SIZE_LIST {
		l = l.withEmptyNulls()
	}
	return l.build(f.plain)
}

// liveItems returns the items that are not in a null list.
func (l lists) liveItems() (live vec.Bits) {
	if l.valid.Bytes == nil {
		return live
	}
	for row := range l.rows() {
		if from, to := l.offsets[row], l.offsets[row+1]; from < to && !l.valid.Has(row) {
			if live.Bytes == nil {
				live.Bytes = vec.NewBitmap(l.items.Len())
				bitutil.SetBitsTo(live.Bytes, 0, int64(l.items.Len()), true)
			}
			bitutil.SetBitsTo(live.Bytes, int64(from), int64(to-from), false)
		}
	}
	return live
}

// withEmptyNulls drops the items of null lists.
func (l lists) withEmptyNulls() lists {
	offsets, kept := make([]int32, len(l.offsets)), make([]int32, 0, l.items.Len())
	for row := range l.rows() {
		if l.valid.Has(row) {
			kept = appendRange(kept, l.offsets[row], l.offsets[row+1])
		}
		offsets[row+1] = int32(len(kept))
	}
	return lists{l.valid, offsets, vec.Take(array.MakeFromData(l.items), kept).Data()}
}

func hasLargeOffsets(t arrow.DataType) bool {
	return t.ID() == arrow.LARGE_STRING || t.ID() == arrow.LARGE_BINARY || t.ID() == arrow.LARGE_LIST
}

// checkOffsets requires d's offsets to rise, to stay within limit and to span at most 32 bits.
func checkOffsets(d arrow.ArrayData, limit int) error {
	if hasLargeOffsets(d.DataType()) {
		return checkRising(vec.Offsets[int64](d), limit)
	}
	return checkRising(vec.Offsets[int32](d), limit)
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
