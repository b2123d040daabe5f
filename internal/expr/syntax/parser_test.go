package syntax_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/expr/syntax"
)

func TestAStatementCanEmbedExpressions(t *testing.T) {
	p := syntax.NewParser("set a = b + 1 * 2 WHERE date IS NULL limit")
	p.Require("SET")
	require.Equal(t, "a", p.Next().Text)
	p.Require("=")
	sum := p.Expression()
	p.Require("WHERE")
	where := p.Expression()
	p.Require("LIMIT")
	require.NoError(t, p.Err())
	require.Equal(t, []string{"+", "*"}, []string{sum.Text, sum.Args[1].Text})
	require.Equal(t, syntax.Is, where.Kind)
	require.Equal(t, []syntax.Identifier{{Text: "date"}}, where.Args[0].Path)

	p.Expected("a number")
	p.Require(";")
	require.EqualError(t, p.Err(), "at position 43 (the end): expected a number")
}
