package sql

import (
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
