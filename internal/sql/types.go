package sql

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
)

// maxTypeDepth bounds the parser's recursion. Package conform has the lower limit of what is stored.
const maxTypeDepth = 64

// field parses the definition of a column, or of a struct's field.
func (p *parser) field(depth int) arrow.Field {
	name := p.column()
	if depth > 0 {
		p.Accept(":")
	}
	field := arrow.Field{Name: name.text, Type: p.dataType(depth), Nullable: !p.phrase("NOT", "NULL")}
	if field.Nullable {
		p.Accept("NULL")
	}
	return field
}

func (p *parser) columnDefinition() arrow.Field { return p.field(0) }

// dataType returns the null type after an error.
func (p *parser) dataType(depth int) (t arrow.DataType) {
	switch {
	case depth > maxTypeDepth:
		p.refuse(p.Peek().Offset, "the type nests more than %d levels deep", maxTypeDepth)
		return arrow.Null
	case p.phrase("ARRAY", "<"):
		t = arrow.ListOf(p.dataType(depth + 1))
	case p.phrase("MAP", "<"):
		key := p.dataType(depth + 1)
		p.Require(",")
		t = arrow.MapOf(key, p.dataType(depth+1))
	case p.phrase("STRUCT", "<"):
		t = arrow.StructOf(separated(p, func() arrow.Field { return p.field(depth + 1) })...)
	default:
		return p.flatType()
	}
	p.Require(">")
	return t
}

func (p *parser) flatType() arrow.DataType {
	first := p.Peek()
	t, err := value.ParseType(p.TypeName())
	if err != nil {
		p.FailAt(first.Offset, err)
		return arrow.Null
	}
	return t
}

var typeNames = map[arrow.Type]string{
	arrow.BOOL: "BOOLEAN", arrow.INT8: "TINYINT", arrow.INT16: "SMALLINT", arrow.INT32: "INTEGER", arrow.INT64: "BIGINT",
	arrow.UINT8: "UTINYINT", arrow.UINT16: "USMALLINT", arrow.UINT32: "UINTEGER", arrow.UINT64: "UBIGINT",
	arrow.FLOAT16: "REAL", arrow.FLOAT32: "REAL", arrow.FLOAT64: "DOUBLE",
	arrow.STRING: "VARCHAR", arrow.BINARY: "BLOB", arrow.FIXED_SIZE_BINARY: "BLOB",
	arrow.DATE32: "DATE", arrow.DATE64: "DATE", arrow.TIME32: "TIME", arrow.TIME64: "TIME", arrow.TIMESTAMP: "TIMESTAMP", arrow.DURATION: "INTERVAL",
}

// typeName returns the SQL type nearest to a plain type, as dataType reads it. It leaves out units and the names of zones.
func typeName(t arrow.DataType) string {
	switch t := t.(type) {
	case arrow.DecimalType:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.GetPrecision(), t.GetScale())
	case *arrow.TimestampType:
		if t.TimeZone != "" {
			return "TIMESTAMP WITH TIME ZONE"
		}
	case *arrow.MapType:
		return fmt.Sprintf("MAP<%s, %s>", typeName(t.KeyType()), typeName(t.ItemType()))
	case arrow.ListLikeType:
		return fmt.Sprintf("ARRAY<%s>", typeName(t.Elem()))
	case *arrow.StructType:
		fields := make([]string, t.NumFields())
		for i, field := range t.Fields() {
			fields[i] = fmt.Sprintf(`"%s": %s`, strings.ReplaceAll(field.Name, `"`, `""`), typeName(field.Type))
		}
		return fmt.Sprintf("STRUCT<%s>", strings.Join(fields, ", "))
	}
	return cmp.Or(typeNames[t.ID()], t.String())
}
