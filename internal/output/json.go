package output

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/conform"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// writeJSON writes an object a line. After a failure the last line is not valid JSON.
func writeJSON(out io.Writer, rows Rows) error {
	var line []byte
	err := each(rows, func(record arrow.RecordBatch) error {
		columns, err := plainColumns(record)
		if err != nil {
			return err
		}
		encode := objectEncoder(record.Schema().Fields(), columns)
		for row := range int(record.NumRows()) {
			line = append(encode(line[:0], row), '\n')
			if _, err := out.Write(line); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		_, _ = io.WriteString(out, "{\n") // The first error is the one to report.
	}
	return err
}

func plainColumns(record arrow.RecordBatch) (_ []arrow.Array, err error) {
	columns := make([]arrow.Array, record.NumCols())
	for i, column := range record.Columns() {
		if columns[i], err = conform.Cast(column, arrow.Field{Name: record.ColumnName(i), Type: vec.Plain(column.DataType())}, 0); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// An encoder appends one row of a plain array as JSON.
type encoder func(dst []byte, row int) []byte

func newEncoder(a arrow.Array, field arrow.Field) encoder {
	encode := valueEncoder(a, vec.PlainOf(field))
	return func(dst []byte, row int) []byte {
		if isNull(a, row) {
			return append(dst, "null"...)
		}
		return encode(dst, row)
	}
}

func isNull(a arrow.Array, row int) bool { return a.IsNull(row) || a.DataType().ID() == arrow.NULL }

// valueEncoder writes a value as a parameter would be given, so that it can go into a filter.
func valueEncoder(a arrow.Array, t arrow.DataType) encoder {
	switch a := a.(type) {
	case *array.String:
		return func(dst []byte, row int) []byte { return appendString(dst, a.Value(row)) }
	case *array.Int64:
		return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, a.Value(row), 10) }
	case *array.Int32:
		return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, int64(a.Value(row)), 10) }
	case *array.Struct:
		fields := make([]arrow.Array, a.NumField())
		for i := range fields {
			fields[i] = a.Field(i)
		}
		return objectEncoder(vec.Children(t), fields)
	case array.ListLike:
		return listEncoder(a, vec.Children(t)[0])
	}
	if !value.Orderable(t) { // An interval.
		return func(dst []byte, row int) []byte { return appendAny(dst, a.GetOneForMarshal(row)) }
	}
	isFloat := vec.IsFloat(t)
	return func(dst []byte, row int) []byte {
		v := value.View(a, row)
		if isFloat && v.IsFinite() { // NaN and the infinities are strings.
			return value.AppendFloat(dst, v.Float(), t)
		}
		return appendAny(dst, v.JSON(t))
	}
}

func objectEncoder(fields []arrow.Field, columns []arrow.Array) encoder {
	keys, encoders := make([][]byte, len(columns)), make([]encoder, len(columns))
	for i, column := range columns {
		keys[i], encoders[i] = append(appendString(nil, fields[i].Name), ':'), newEncoder(column, fields[i])
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for i, encode := range encoders {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = encode(append(dst, keys[i]...), row)
		}
		return append(dst, '}')
	}
}

func listEncoder(a array.ListLike, item arrow.Field) encoder {
	encode := newEncoder(a.ListValues(), item)
	return func(dst []byte, row int) []byte {
		dst = append(dst, '[')
		from, to := a.ValueOffsets(row)
		for item := from; item < to; item++ {
			if item > from {
				dst = append(dst, ',')
			}
			dst = encode(dst, int(item))
		}
		return append(dst, ']')
	}
}

func appendAny(dst []byte, v any) []byte {
	switch v := v.(type) {
	case string:
		return appendString(dst, v)
	case json.Number:
		return append(dst, v...)
	}
	text, _ := json.Marshal(v) // Integers, bools and structs of them always encode.
	return append(dst, text...)
}

// appendString escapes more than JSON asks, as JSON is often read on a terminal.
func appendString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	start := 0
	for i, r := range text {
		if r != '"' && r != '\\' && !isControl(r) {
			continue
		}
		dst, start = append(dst, text[start:i]...), i+len(string(r))
		switch r {
		case '"', '\\':
			dst = append(dst, '\\', byte(r))
		case '\n':
			dst = append(dst, `\n`...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				dst = fmt.Appendf(dst, `\u%04x`, unit)
			}
		}
	}
	return append(append(dst, text[start:]...), '"')
}
