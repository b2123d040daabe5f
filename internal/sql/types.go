package sql

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// maxTypeDepth bounds the parser's recursion. Package conform has the lower limit of what is stored.
const maxTypeDepth = 64

// field parses the definition of a column, or of a struct's field.
func (p *parser) field(depth int) arrow.Field { return p.fieldNamed(p.column().text, depth) }

func (p *parser) fieldNamed(name string, depth int) arrow.Field {
	if depth > 0 {
		p.Accept(":")
	}
	field := p.typedField(name, depth)
	if field.Nullable = !p.phrase("NOT", "NULL"); field.Nullable {
		p.Accept("NULL")
	}
	if p.Accept("COMMENT") {
		field = vec.WithComment(field, p.commentText())
		field.Nullable = field.Nullable && !p.phrase("NOT", "NULL")
	}
	return field
}

func (p *parser) columnDefinition() arrow.Field { return p.field(0) }

// typedField parses a type, and returns a nullable field of it. After an error it has the null type.
func (p *parser) typedField(name string, depth int) arrow.Field {
	field := arrow.Field{Name: name, Type: arrow.Null, Nullable: true}
	switch {
	case depth > maxTypeDepth:
		p.refuse(p.Peek().Offset, "the type nests more than %d levels deep", maxTypeDepth)
		return field
	case p.phrase("ARRAY", "<"):
		field.Type = arrow.ListOfField(p.typedField("item", depth+1))
	case p.phrase("MAP", "<"):
		key := p.typedField("key", depth+1)
		p.Require(",")
		key.Nullable = false
		field.Type = arrow.MapOfFields(key, p.typedField("value", depth+1))
	case p.phrase("STRUCT", "<"):
		field.Type = arrow.StructOf(separated(p, func() arrow.Field { return p.field(depth + 1) })...)
	default:
		first := p.Peek()
		flat, err := value.ParseField(name, p.TypeName())
		if err != nil {
			p.FailAt(first.Offset, err)
			return field
		}
		return flat
	}
	p.Require(">")
	return field
}

var typeNames = map[arrow.Type]string{
	arrow.BOOL: "BOOLEAN", arrow.INT8: "TINYINT", arrow.INT16: "SMALLINT", arrow.INT32: "INTEGER", arrow.INT64: "BIGINT",
	arrow.UINT8: "UTINYINT", arrow.UINT16: "USMALLINT", arrow.UINT32: "UINTEGER", arrow.UINT64: "UBIGINT",
	arrow.FLOAT16: "REAL", arrow.FLOAT32: "REAL", arrow.FLOAT64: "DOUBLE",
	arrow.STRING: "VARCHAR", arrow.BINARY: "BLOB", arrow.FIXED_SIZE_BINARY: "BLOB",
	arrow.DATE32: "DATE", arrow.DATE64: "DATE", arrow.TIME32: "TIME", arrow.TIME64: "TIME", arrow.TIMESTAMP: "TIMESTAMP", arrow.DURATION: "INTERVAL",
}

// typeName returns the SQL type nearest to a field's, as typedField reads it. It leaves out units and the names of zones.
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
