package sql

import (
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
	if next := p.Peek(); next.Is("DEFAULT") || next.Is("UNIQUE") || next.Is("CHECK") || next.Is("REFERENCES") {
		p.FailAt(next.Offset, errNoConstraint)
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
