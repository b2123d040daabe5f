package catalog

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/inspect"
	"flightd/internal/sql/report"
	"flightd/internal/vec"
)

// systemTables are computed from the committed tables that the caller may read. Each row has a string,
// an int or nil for each column. The one catalog is "".
var systemTables = map[string]struct {
	schema *arrow.Schema
	rows   func(tables []inspect.Listing, add func(row ...any))
}{
	"information_schema.schemata": {report.Columns("catalog_name:text schema_name:text schema_owner:text"), listSchemas},
	"information_schema.tables":   {report.Columns("table_catalog:text table_schema:text table_name:text table_type:text table_comment:text"), listTables},
	"information_schema.columns": {report.Columns("table_catalog:text table_schema:text table_name:text column_name:text ordinal_position " +
		"column_default:text is_nullable:text data_type:text character_maximum_length numeric_precision numeric_precision_radix " +
		"numeric_scale datetime_precision column_comment:text"), listColumns},
}

// IsSystem reports whether a name in FROM means a table that the server computes.
func IsSystem(name string) bool { return systemTables[strings.ToLower(name)].schema != nil }

// SystemTable returns the rows of such a table, in plain types.
func SystemTable(name string, tables []inspect.Listing) arrow.RecordBatch {
	table := systemTables[strings.ToLower(name)]
	builder := array.NewRecordBuilder(memory.DefaultAllocator, table.schema)
	table.rows(tables, func(row ...any) {
		for i, cell := range row {
			switch cell := cell.(type) {
			case string:
				builder.Field(i).(*array.StringBuilder).Append(cell)
			case int:
				builder.Field(i).(*array.Int64Builder).Append(int64(cell))
			default:
				builder.Field(i).AppendNull()
			}
		}
	})
	return builder.NewRecordBatch()
}

func listSchemas(tables []inspect.Listing, add func(...any)) {
	for _, name := range Schemas(tables) {
		add("", name, nil)
	}
}

func listTables(tables []inspect.Listing, add func(...any)) {
	for _, t := range tables {
		schema, name := SplitName(t.Name)
		add("", schema, name, "BASE TABLE", nullIfEmpty(t.Comment))
	}
}

func listColumns(tables []inspect.Listing, add func(...any)) {
	for _, t := range tables {
		schema, name := SplitName(t.Name)
		for i, field := range t.Schema.Fields() {
			nullable := "NO"
			if field.Nullable {
				nullable = "YES"
			}
			kind := vec.Plain(field.Type)
			precision, radix, scale := numberSizes(kind)
			add("", schema, name, field.Name, i+1, nil, nullable, typeName(field), nil, precision, radix, scale, secondDigits(kind),
				nullIfEmpty(vec.Comment(field)))
		}
	}
}

func nullIfEmpty(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// numberSizes returns nil for what a type does not have.
func numberSizes(t arrow.DataType) (precision, radix, scale any) {
	if decimal, ok := t.(arrow.DecimalType); ok {
		return int(decimal.GetPrecision()), 10, int(decimal.GetScale())
	} else if arrow.IsInteger(t.ID()) {
		return t.(arrow.FixedWidthDataType).BitWidth(), 2, 0
	} else if bits, ok := significandBits[t.ID()]; ok {
		return bits, 2, nil
	}
	return nil, nil, nil
}

var significandBits = map[arrow.Type]int{arrow.FLOAT16: 11, arrow.FLOAT32: 24, arrow.FLOAT64: 53}

// secondDigits counts the digits of a second's fraction, or is nil for a type with no unit of time.
func secondDigits(t arrow.DataType) any {
	if timed, ok := t.(arrow.TemporalWithUnit); ok {
		return 3 * int(timed.TimeUnit())
	}
	return nil
}
