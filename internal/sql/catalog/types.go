package catalog

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

var typeNames = map[arrow.Type]string{
	arrow.BOOL: "BOOLEAN", arrow.INT8: "TINYINT", arrow.INT16: "SMALLINT", arrow.INT32: "INTEGER", arrow.INT64: "BIGINT",
	arrow.UINT8: "UTINYINT", arrow.UINT16: "USMALLINT", arrow.UINT32: "UINTEGER", arrow.UINT64: "UBIGINT",
	arrow.FLOAT16: "REAL", arrow.FLOAT32: "REAL", arrow.FLOAT64: "DOUBLE",
	arrow.STRING: "VARCHAR", arrow.BINARY: "BLOB", arrow.FIXED_SIZE_BINARY: "BLOB",
	arrow.DATE32: "DATE", arrow.DATE64: "DATE", arrow.TIME32: "TIME", arrow.TIME64: "TIME", arrow.TIMESTAMP: "TIMESTAMP", arrow.DURATION: "INTERVAL",
}

// typeName returns the SQL type nearest to a field's, as CREATE TABLE takes it. It leaves out units and the names of zones.
func typeName(field arrow.Field) string {
	plain := vec.PlainOf(field)
	if plain == vec.UUID {
		return "UUID"
	} else if vec.IsJSON(field) {
		return "JSON"
	}
	switch t := vec.ValueType(field.Type).(type) {
	case arrow.DecimalType:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.GetPrecision(), t.GetScale())
	case *arrow.TimestampType:
		if t.TimeZone != "" {
			return "TIMESTAMP WITH TIME ZONE"
		}
	case *arrow.MapType:
		return fmt.Sprintf("MAP<%s, %s>", typeName(t.KeyField()), typeName(t.ItemField()))
	case arrow.ListLikeType:
		return fmt.Sprintf("ARRAY<%s>", typeName(t.ElemField()))
	case *arrow.StructType:
		fields := make([]string, t.NumFields())
		for i, field := range t.Fields() {
			fields[i] = fmt.Sprintf(`"%s": %s`, strings.ReplaceAll(field.Name, `"`, `""`), typeName(field))
		}
		return fmt.Sprintf("STRUCT<%s>", strings.Join(fields, ", "))
	}
	return cmp.Or(typeNames[plain.ID()], plain.String())
}
