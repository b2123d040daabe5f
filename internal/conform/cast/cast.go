package cast

import (
	"cmp"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// convert gives a normalized array another plain type, or refuses the first value that would
// change. The result is normalized too. Where vec.CanWiden holds, any plain array will do.
func convert(d arrow.ArrayData, to arrow.DataType, memory *MemoryLimit) (arrow.ArrayData, error) {
	from := d.DataType()
	if arrow.TypeEqual(from, to) {
		return d, nil
	}
	if err := memory.Add(int64(d.Len()) * fixedBytes(to)); err != nil {
		return nil, err
	}
	valid := vec.Validity(d).Aligned(d.Len())
	var values []byte
	var err error
	switch {
	case d.NullN() == d.Len():
		return vec.Nulls(to, d.Len()).Data(), nil
	case vec.IsList(from) && vec.IsList(to):
		return castLists(d, to.(arrow.ListLikeType), memory)
	case from.ID() == arrow.STRUCT && to.ID() == arrow.STRUCT:
		return castStruct(d, to, memory)
	case from.ID() == arrow.STRING && to == vec.UUID:
		values, err = parseUUIDs(d)
	case from == vec.UUID && to.ID() == arrow.STRING:
		return formatUUIDs(d, memory)
	case isBytes(from) && isBytes(to) && (from.ID() != arrow.STRING || to.ID() == arrow.BINARY):
		return castBytes(d, to)
	case from.ID() == arrow.BOOL && arrow.IsInteger(to.ID()): // DuckDB may send or expect a bool as an int8.
		values, err = castFromBools(d, to)
	case arrow.IsInteger(from.ID()) && to.ID() == arrow.BOOL:
		values, err = castToBools(d)
	case IsNumber(from) && IsNumber(to):
		values, err = castNumbers(d, to)
	case timeFamily(from) != value.KindNull && timeFamily(from) == timeFamily(to):
		values, err = castTimes(d, to)
	default:
		row := firstRow(d, true)
		err = refuse(row, "%s has the type %s, but the table's is %s; convert it first", FormatValue(d, row), from, to)
	}
	if err != nil {
		return nil, err
	}
	return vec.NewData(to, d.Len(), valid, [][]byte{values}), nil
}

// castStruct matches fields by name. One that is missing is null.
func castStruct(d arrow.ArrayData, to arrow.DataType, memory *MemoryLimit) (arrow.ArrayData, error) {
	sent, fields := vec.Names(vec.Children(d.DataType())), vec.Children(to)
	targets, err := MatchNames(sent, vec.Names(fields))
	if err != nil {
		return nil, err
	}
	values := make([]arrow.ArrayData, len(fields))
	for i, target := range targets {
		if field := vec.StructField(d, i); target >= 0 {
			values[target] = field
		} else if field.NullN() < field.Len() {
			return nil, refuse(firstRow(field, true), `the table's struct has no field %q%s To add it to the table, set "add_columns"`,
				sent[i], cmp.Or(fault.Hint(sent[i], vec.Names(fields)), "."))
		}
	}
	for i, field := range fields {
		if values[i] == nil {
			values[i] = vec.NewData(arrow.Null, d.Len(), nil, nil)
		}
		if values[i], err = convert(values[i], field.Type, memory); err != nil {
			return nil, inField(err, field.Name)
		}
	}
	return vec.NewData(to, d.Len(), vec.Validity(d).Aligned(d.Len()), nil, values...), nil
}

func isBytes(t arrow.DataType) bool {
	return t.ID() == arrow.STRING || t.ID() == arrow.BINARY || t.ID() == arrow.FIXED_SIZE_BINARY
}

func castBytes(d arrow.ArrayData, to arrow.DataType) (arrow.ArrayData, error) {
	if d.DataType().ID() == arrow.FIXED_SIZE_BINARY {
		if err := checkSpan(int64(len(vec.FixedBytes(d)))); err != nil {
			return nil, err
		}
	}
	n, text, valid := d.Len(), vec.StringsOf(d), vec.Validity(d)
	buffers := [][]byte{vec.Raw(text.Offsets), text.Bytes}
	switch to := to.(type) {
	case *arrow.StringType:
		if err := checkUTF8(text, valid); err != nil {
			return nil, err
		}
	case *arrow.FixedSizeBinaryType:
		buffers = [][]byte{make([]byte, n*to.ByteWidth)}
		for row := range n {
			if len(text.At(row)) == to.ByteWidth {
				copy(buffers[0][row*to.ByteWidth:], text.At(row))
			} else if valid.Has(row) {
				return nil, lossy(d, row, to)
			}
		}
	}
	return vec.NewData(to, n, valid.Aligned(n), buffers), nil
}
