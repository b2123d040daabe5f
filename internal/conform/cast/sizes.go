package cast

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/fault"
	"flightd/internal/vec"
)

// checkSizes requires buffers and children to be long enough for their rows, at every level.
// It reads no values. array.Validate would do, but it refuses the null arrays that IPC delivers.
func checkSizes(d arrow.ArrayData) error {
	if d.Len() > math.MaxInt32 {
		return checkSpan(int64(d.Len()))
	}
	if !isLongEnough(d) {
		return fault.Invalid("the array is malformed: a %s of %d rows lacks some of its data", d.DataType().Name(), d.Len())
	}
	if values := dictionaryOf(d); values != nil {
		return checkSizes(values)
	}
	for _, child := range d.Children() {
		if err := checkSizes(child); err != nil {
			return err
		}
	}
	return nil
}

func isLongEnough(d arrow.ArrayData) bool {
	t, end := d.DataType(), d.Offset()+d.Len()
	bitmap, values := len(vec.Buffer(d, 0)), len(vec.Buffer(d, 1))
	switch {
	case d.Len() < 0 || d.Offset() < 0:
		return false
	case end == 0 || t.ID() == arrow.NULL:
		return true
	case (d.NullN() > 0 || bitmap > 0) && 8*bitmap < end:
		return false
	}
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return values >= end*t.Bytes() && dictionaryOf(d) != nil
	case arrow.FixedWidthDataType:
		return 8*values >= end*t.BitWidth()
	case arrow.BinaryViewDataType:
		return values >= end*arrow.ViewHeaderSizeBytes
	case *arrow.FixedSizeListType:
		return d.Children()[0].Len() >= end*int(t.Len())
	case *arrow.StructType:
		for _, child := range d.Children() {
			if child.Len() < end {
				return false
			}
		}
		return true
	}
	return values >= (end+1)*t.Layout().Buffers[1].ByteWidth
}

// dictionaryOf returns d's dictionary, or nil. Dictionary itself returns a nil pointer in an interface.
func dictionaryOf(d arrow.ArrayData) arrow.ArrayData {
	if values, _ := d.Dictionary().(*array.Data); values != nil {
		return values
	}
	return nil
}
