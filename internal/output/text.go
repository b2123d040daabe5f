package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/dustin/go-humanize"
)

var errScreenFull = errors.New("the screen is full")

func writeText(out io.Writer, rows Rows, screen Screen) error {
	var columns []Column
	for _, field := range rows.Schema().Fields() {
		id := field.Type.ID()
		columns = append(columns, Column{field.Name, arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id)})
	}
	table, count := NewTable(out, screen.Width, columns...), 0
	err := each(rows, func(record arrow.RecordBatch) error {
		values, err := plainColumns(record)
		if err != nil {
			return err
		}
		formatters := make([]func(int) string, len(values))
		for i, a := range values {
			formatters[i] = cellFormatter(a, record.Schema().Field(i))
		}
		for row := range int(record.NumRows()) {
			if count == screen.Rows && count > 0 {
				return errScreenFull
			}
			cells := make([]string, len(values))
			for i, format := range formatters {
				cells[i] = format(row)
			}
			if err := table.Add(cells...); err != nil {
				return err
			}
			count++
		}
		return nil
	})
	footer := fmt.Sprintf("(%s)\n", Count(int64(count), "row"))
	if errors.Is(err, errScreenFull) {
		footer = fmt.Sprintf("(the first %s; --max-rows 0 shows all)\n", Count(int64(count), "row"))
	} else if err != nil {
		return err
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err = io.WriteString(out, footer)
	return err
}

// cellFormatter shows a value as in JSON, but with no quotes around it.
func cellFormatter(a arrow.Array, field arrow.Field) func(row int) string {
	encode := newEncoder(a, field)
	return func(row int) (cell string) {
		if isNull(a, row) {
			return "NULL"
		} else if text, ok := a.(*array.String); ok {
			return text.Value(row)
		}
		encoded := encode(nil, row)
		if encoded[0] == '"' && json.Unmarshal(encoded, &cell) == nil {
			return cell
		}
		return string(encoded)
	}
}

// Count returns a number with its noun: "1 row", or "1,024 rows".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
