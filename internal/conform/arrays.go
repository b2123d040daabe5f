package conform

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/conform/cast"
	"flightd/internal/conform/present"
	"flightd/internal/vec"
)

// Cast returns a's values in the type of a field, by the rules of an upload. The result's buffers
// hold only its own rows, even if a is a slice. Errors count rows from firstRow.
func Cast(a arrow.Array, to arrow.Field, firstRow int64) (arrow.Array, error) {
	if err := cast.CheckFields([]arrow.Field{{Name: to.Name, Type: a.DataType()}}); err != nil {
		return nil, err
	}
	d, err := cast.New(arrow.Field{Type: a.DataType()}, vec.PlainOf(to), &cast.MemoryLimit{Max: math.MaxInt32}).Cast(a.Data())
	if err == nil {
		d, err = present.As(d, to.Type)
	}
	if err != nil {
		return nil, cast.InColumn(err, to.Name, firstRow)
	}
	return array.MakeFromData(d), nil
}

// Relabel gives each int64, duration and timestamp within a the type that has its place in like,
// and keeps its bits. The two types nest alike.
func Relabel(a arrow.Array, like arrow.DataType) arrow.Array {
	return array.MakeFromData(relabel(a.Data(), like))
}

func relabel(d arrow.ArrayData, like arrow.DataType) arrow.ArrayData {
	t, parts := d.DataType(), slices.Clone(d.Children())
	switch t.ID() {
	case arrow.INT64, arrow.DURATION, arrow.TIMESTAMP:
		t = like
	case arrow.STRUCT, arrow.LIST, arrow.MAP:
		fields, likes := vec.Children(t), vec.Children(like)
		for i := range parts {
			parts[i] = relabel(parts[i], likes[i].Type)
			fields[i].Type = parts[i].DataType()
		}
		t = vec.WithChildren(t, fields)
	default:
		return d
	}
	return array.NewData(t, d.Len(), d.Buffers(), parts, d.NullN(), d.Offset())
}
