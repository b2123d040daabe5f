package deltalog

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/skip"
)

// statColumn is a column or struct field that has statistics.
type statColumn struct {
	column.Column
	// key is its name in the files, as the start of a JSON member.
	key     []byte
	members []statColumn
}

// statColumns leaves out lists and maps, as readers disagree on the shape of their null counts.
func statColumns(schema *snapshot.Schema) (columns []statColumn) {
	for i, field := range schema.Fields() {
		field.Type = field.Lineage.PhysicalType(field.Type)
		columns = appendStatColumn(columns, field.Nodes(), 0, schema.Columns[i].Physical)
	}
	return columns
}

// appendStatColumn adds nodes[at]. The nodes are in pre-order.
func appendStatColumn(columns []statColumn, nodes []column.Column, at int, name string) []statColumn {
	c := statColumn{Column: nodes[at], key: append(appendString(nil, name), ':')}
	if t, ok := c.Type.(*arrow.StructType); ok {
		for i := at + 1; i < len(nodes) && len(nodes[i].Path) > len(c.Path); i++ {
			if path := nodes[i].Path; len(path) == len(c.Path)+1 {
				c.members = appendStatColumn(c.members, nodes, i, t.Field(path[len(path)-1]).Name)
			}
		}
	}
	if arrow.IsNested(c.Type.ID()) && c.members == nil {
		return columns
	}
	return append(columns, c)
}

// appendStats appends a file's statistics as JSON. They are never tight: they count deleted rows
// too, bounds are rounded outward, and a string's bound does not say whether it was shortened.
func appendStats(dst []byte, columns []statColumn, file *snapshot.File) []byte {
	dst = strconv.AppendInt(append(dst, `{"numRecords":`...), file.Rows, 10)
	dst = appendObject(append(dst, `,"minValues":`...), columns, file.Stats, func(dst []byte, t arrow.DataType, b skip.Bounds) []byte {
		return appendBound(dst, t, b.Min, b.NaNs, lower)
	})
	dst = appendObject(append(dst, `,"maxValues":`...), columns, file.Stats, func(dst []byte, t arrow.DataType, b skip.Bounds) []byte {
		return appendBound(dst, t, b.Max, b.NaNs, upper)
	})
	dst = appendObject(append(dst, `,"nullCount":`...), columns, file.Stats, func(dst []byte, _ arrow.DataType, b skip.Bounds) []byte {
		return strconv.AppendInt(dst, b.Nulls, 10)
	})
	return append(dst, `,"tightBounds":false}`...)
}

// appendObject has a member for each column to which value appends something.
func appendObject(dst []byte, columns []statColumn, stats *skip.Stats, value func([]byte, arrow.DataType, skip.Bounds) []byte) []byte {
	dst = append(dst, '{')
	first := len(dst)
	for i := range columns {
		c, start := &columns[i], len(dst)
		if start > first {
			dst = append(dst, ',')
		}
		dst = append(dst, c.key...)
		empty := len(dst)
		if c.members != nil {
			dst = appendObject(dst, c.members, stats, value)
		} else {
			dst = value(dst, c.Type, stats.Of(c.Leaf))
		}
		if len(dst) == empty {
			dst = dst[:start]
		}
	}
	return append(dst, '}')
}

// side is the direction in which a bound may move.
type side float64

const (
	lower side = -1
	upper side = 1
)

// appendBound appends nothing where no bound is safe for every reader.
func appendBound(dst []byte, t arrow.DataType, v value.Value, nans int64, s side) []byte {
	switch id := t.ID(); {
	case v.IsNull() || nans > 0: // Readers disagree on where NaN sorts.
	case id == arrow.STRING:
		return appendString(dst, v.Text())
	case arrow.IsInteger(id) || arrow.IsDecimal(id):
		return fmt.Append(dst, v.JSON(t))
	case id == arrow.FLOAT32 || id == arrow.FLOAT64:
		return appendFloat(dst, v.Float(), s)
	case id == arrow.DATE32 || id == arrow.DATE64:
		return appendTime(dst, v.Time(), `"2006-01-02"`)
	case id == arrow.TIMESTAMP:
		moment := v.Time()
		if s == upper {
			moment = moment.Add(time.Millisecond - 1) // The layouts cut off the rest.
		}
		if t.(*arrow.TimestampType).TimeZone == "" {
			return appendTime(dst, moment, `"2006-01-02T15:04:05.000"`)
		}
		return appendTime(dst, moment, `"2006-01-02T15:04:05.000Z"`)
	}
	return dst
}

// appendFloat spells a float32 as a double too, so that the bound still holds if its column is widened.
func appendFloat(dst []byte, f float64, s side) []byte {
	if math.IsInf(f, 0) {
		return dst
	}
	if f == 0 {
		f = math.Copysign(0, float64(s)) // Some readers sort -0.0 below 0.0.
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, f, 'g', -1, 64); !slices.ContainsFunc(dst[start:], func(c byte) bool { return c == '.' || c == 'e' }) {
		dst = append(dst, ".0"...)
	}
	return dst
}

func appendTime(dst []byte, moment time.Time, layout string) []byte {
	if year := moment.Year(); year < 1 || year > 9999 {
		return dst
	}
	return moment.AppendFormat(dst, layout)
}

func appendString(dst []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // No string fails.
	return append(dst, quoted...)
}
