package present

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/dataframe"
	"flightd/internal/vec"
)

// As returns a plain array in one of the encodings of its type.
func As(d arrow.ArrayData, declared arrow.DataType) (arrow.ArrayData, error) {
	return newConverter(declared, nil).convert(d)
}

// converter gives plain arrays one declared type.
type converter struct {
	declared arrow.DataType
	children []*converter
	encoder  *encoder // for a dictionary
}

func newConverter(declared arrow.DataType, categories arrow.Array) *converter {
	c := &converter{declared: declared}
	if t, ok := declared.(*arrow.DictionaryType); ok {
		c.encoder = newEncoder(t, categories)
		return c
	}
	for _, field := range vec.Children(declared) {
		c.children = append(c.children, newConverter(field.Type, dataframe.EnumValues(field)))
	}
	return c
}

func (c *converter) convert(d arrow.ArrayData) (arrow.ArrayData, error) {
	var buffers [][]byte
	var fields []arrow.ArrayData
	switch c.declared.(type) {
	case *arrow.DictionaryType:
		return c.encoder.encode(d)
	case *arrow.StructType:
		for i, child := range c.children {
			field, err := child.convert(vec.StructField(d, i))
			if err != nil {
				return nil, err
			}
			fields = append(fields, field)
		}
	case arrow.ListLikeType:
		l := vec.ListsOf(d)
		var err error
		if l.Items, err = c.children[0].convert(l.Items); err != nil {
			return nil, err
		}
		return l.Build(c.declared), nil
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		text := vec.StringsOf(d)
		buffers = [][]byte{vec.Raw(vec.Convert[int64](text.Offsets)), text.Bytes}
	case arrow.BinaryViewDataType:
		buffers = viewsOf(vec.StringsOf(d))
	default:
		return d, nil
	}
	return vec.NewData(c.declared, d.Len(), vec.Validity(d).Aligned(d.Len()), buffers, fields...), nil
}

// addedBytes bounds what d gains by being converted and sent.
func (c *converter) addedBytes(d arrow.ArrayData) int64 {
	total, n := int64(arrayFrameBytes), int64(d.Len())
	switch c.declared.(type) {
	case *arrow.DictionaryType:
		total += n*int64(vec.Width(c.declared)) + n/8
	case *arrow.StructType:
		for i, child := range c.children {
			total += child.addedBytes(vec.StructField(d, i))
		}
	case arrow.ListLikeType:
		total += 4*n + c.children[0].addedBytes(vec.ListsOf(d).Items)
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		total += 4 * n
	case arrow.BinaryViewDataType:
		total += 12 * n
	}
	return total
}

// viewsOf returns the buffers of a view array. Only long values are copied to the second, so
// that no byte is sent twice.
func viewsOf(text vec.Strings) [][]byte {
	views, long := make([]arrow.ViewHeader, len(text.Offsets)-1), []byte{}
	for row := range views {
		value := text.At(row)
		if views[row].SetBytes(value); views[row].IsInline() {
			continue
		}
		if len(long) == 0 {
			long = make([]byte, 0, len(text.Bytes)-int(text.Offsets[row]))
		}
		views[row].SetIndexOffset(0, int32(len(long)))
		long = append(long, value...)
	}
	return [][]byte{vec.Raw(views), long}
}
