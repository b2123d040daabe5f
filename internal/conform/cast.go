package conform

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/fault"
	"flightd/internal/vec"
)

// cast gives a tidy array (see flattener) another plain type, or refuses the first value that
// would change. The result is tidy too.
func (a *allowance) cast(d arrow.ArrayData, to arrow.DataType) (arrow.ArrayData, error) {
	from := d.DataType()
	if arrow.TypeEqual(from, to) {
		return d, nil
	}
	if err := a.spend(int64(d.Len()) * fixedBytes(to)); err != nil {
		return nil, err
	}
	valid := vec.Validity(d).Aligned(d.Len())
	var values []byte
	var err error
	switch {
	case d.NullN() == d.Len():
		return vec.Nulls(to, d.Len()).Data(), nil
	case isList(from) && isList(to):
		return a.castLists(d, to.(arrow.ListLikeType))
	case from.ID() == arrow.STRUCT && to.ID() == arrow.STRUCT:
		return a.castStruct(d, to)
	case vec.CanWiden(from, to):
		return vec.Widen(array.MakeFromData(d), to).Data(), nil
	case isBytes(from) && isBytes(to) && (from.ID() != arrow.STRING || to.ID() == arrow.BINARY):
		return castBytes(d, to)
	case from.ID() == arrow.BOOL && arrow.IsInteger(to.ID()): // DuckDB may send or expect a bool as an int8.
		values, err = castNumbers(vec.NewFixed(arrow.PrimitiveTypes.Uint8, valid, keysOf(d).bytes).Data(), to)
	case arrow.IsInteger(from.ID()) && to.ID() == arrow.BOOL:
		values, err = castToBools(d)
	case isNumber(from) && isNumber(to):
		values, err = castNumbers(d, to)
	case familyOf(from) != notTime && familyOf(from) == familyOf(to):
		values, err = castTimes(d, to)
	default:
		row := firstRow(d, true)
		err = refuse(row, "%s has the type %s, but the table's is %s; convert it first", show(d, row), from, to)
	}
	if err != nil {
		return nil, err
	}
	return vec.NewData(to, d.Len(), valid, [][]byte{values}), nil
}

// castStruct matches fields by name. One that is missing is null.
func (a *allowance) castStruct(d arrow.ArrayData, to arrow.DataType) (arrow.ArrayData, error) {
	sent, fields := names(children(d.DataType())), children(to)
	targets, err := match(sent, names(fields))
	if err != nil {
		return nil, err
	}
	values := make([]arrow.ArrayData, len(fields))
	for i, target := range targets {
		if field := structField(d, i); target >= 0 {
			values[target] = field
		} else if field.NullN() < field.Len() {
			return nil, refuse(firstRow(field, true), "the table's struct has no field %q%s", sent[i], fault.Hint(sent[i], names(fields)))
		}
	}
	for i, field := range fields {
		if values[i] == nil {
			values[i] = vec.NewData(arrow.Null, d.Len(), nil, nil)
		}
		if values[i], err = a.cast(values[i], field.Type); err != nil {
			return nil, inField(err, field.Name)
		}
	}
	return vec.NewData(to, d.Len(), vec.Validity(d).Aligned(d.Len()), nil, values...), nil
}

func (a *allowance) castLists(d arrow.ArrayData, to arrow.ListLikeType) (arrow.ArrayData, error) {
	l := listsOf(d)
	items, err := a.cast(l.items, to.Elem())
	if err != nil {
		return nil, l.blame(err)
	}
	l.items = items
	if fixed, ok := to.(*arrow.FixedSizeListType); ok {
		if l, err = l.withSize(int(fixed.Len())); err != nil {
			return nil, err
		}
	} else if d.DataType().ID() == arrow.FIXED_SIZE_LIST && d.NullN() > 0 {
		l = l.withEmptyNulls()
	}
	return l.build(to)
}

// withSize requires every list to have size items, and fills the null ones with nulls.
func (l lists) withSize(size int) (lists, error) {
	for row := range l.rows() {
		if n := int(l.offsets[row+1] - l.offsets[row]); n != size && l.valid.Has(row) {
			return l, refuse(row, "the list has %d items, but the table's lists have %d", n, size)
		}
	}
	if l.valid.Bytes == nil {
		return l, nil
	}
	refs := make([]vec.Ref, 0, l.rows()*size)
	for row := range l.rows() {
		for i := range int32(size) {
			if l.valid.Has(row) {
				refs = append(refs, vec.Ref{Chunk: 0, Row: l.offsets[row] + i})
			} else {
				refs = append(refs, vec.Ref{Chunk: 1})
			}
		}
	}
	chunks := []arrow.Array{array.MakeFromData(l.items), vec.Nulls(l.items.DataType(), 1)}
	return lists{l.valid, evenOffsets(l.rows(), size), vec.NewGatherer(chunks).Gather(refs).Data()}, nil
}

func isBytes(t arrow.DataType) bool {
	return t.ID() == arrow.STRING || t.ID() == arrow.BINARY || t.ID() == arrow.FIXED_SIZE_BINARY
}

func castBytes(d arrow.ArrayData, to arrow.DataType) (arrow.ArrayData, error) {
	n, text, valid := d.Len(), keysOf(d), vec.Validity(d)
	if text.offsets == nil {
		if err := checkSpan(int64(len(text.bytes))); err != nil {
			return nil, err
		}
		text.offsets = evenOffsets(n, text.width)
	}
	buffers := [][]byte{vec.Raw(text.offsets), text.bytes}
	switch to := to.(type) {
	case *arrow.StringType:
		if err := checkUTF8(text, valid); err != nil {
			return nil, err
		}
	case *arrow.FixedSizeBinaryType:
		buffers = [][]byte{make([]byte, n*to.ByteWidth)}
		for row := range n {
			if len(text.at(row)) == to.ByteWidth {
				copy(buffers[0][row*to.ByteWidth:], text.at(row))
			} else if valid.Has(row) {
				return nil, lossy(d, row, to)
			}
		}
	}
	return vec.NewData(to, n, valid.Aligned(n), buffers), nil
}
