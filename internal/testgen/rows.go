package testgen

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/vec"
)

// Rows returns a text for each row. For columns of the same plain types, two texts are equal
// just when the values are: -0.0 differs from 0.0, and all NaNs are alike. Encodings that are
// not plain give the text of their plain form.
func Rows(columns []arrow.Array) []string {
	if len(columns) == 0 {
		return nil
	}
	rows := make([]string, columns[0].Len())
	for row := range rows {
		rows[row] = join(0, len(columns), " | ", func(c int) string { return cell(columns[c], row) })
	}
	return rows
}

func join(from, to int, separator string, text func(int) string) string {
	parts := make([]string, to-from)
	for i := range parts {
		parts[i] = text(from + i)
	}
	return strings.Join(parts, separator)
}

func cell(a arrow.Array, row int) string {
	if a.DataType().ID() == arrow.NULL || a.IsNull(row) {
		return "null"
	}
	switch a := a.(type) {
	case array.ExtensionArray:
		return cell(a.Storage(), row)
	case *array.Dictionary:
		return cell(a.Dictionary(), a.GetValueIndex(row))
	case *array.Struct:
		return "{" + join(0, a.NumField(), ", ", func(i int) string { return cell(a.Field(i), row) }) + "}"
	case array.ListLike:
		from, to := a.ValueOffsets(row)
		return "[" + join(int(from), int(to), ", ", func(i int) string { return cell(a.ListValues(), i) }) + "]"
	case *array.Boolean:
		return strconv.FormatBool(a.Value(row))
	case interface{ Value(int) string }:
		return strconv.Quote(a.Value(row))
	case interface{ Value(int) []byte }:
		return strconv.Quote(string(a.Value(row)))
	}
	return fixedCell(vec.SliceData(a.Data(), row, row+1))
}

// fixedCell prints times and decimals as the integers that they are stored as.
func fixedCell(d arrow.ArrayData) string {
	switch t := d.DataType(); {
	case vec.IsFloat(t):
		return strconv.FormatFloat(vec.Numbers[float64](d)[0], 'g', -1, 64)
	case t.ID() == arrow.UINT64:
		return strconv.FormatUint(vec.Values[uint64](d)[0], 10)
	case t.ID() == arrow.DECIMAL128:
		return fmt.Sprint(array.NewDecimal128Data(d).Value(0).BigInt())
	case t.ID() == arrow.DECIMAL256:
		return fmt.Sprint(array.NewDecimal256Data(d).Value(0).BigInt())
	case vec.Width(t) <= 8:
		return strconv.FormatInt(vec.Numbers[int64](d)[0], 10)
	}
	return hex.EncodeToString(vec.FixedBytes(d))
}
