package sql

import (
	"errors"
	"strings"

	"flightd/internal/expr/syntax"
)

// EngineError refuses work that belongs to the client's own engine. The front that knows the client adds
// how to hand the rows over.
type EngineError struct{ work string }

func (e EngineError) Error() string {
	return "flightd answers queries on one table, and leaves " + e.work + " to an engine such as DuckDB"
}

var errNoIndexStatement = errors.New("indexes have no statements of their own: the server makes them unasked, " +
	"ALTER TABLE ... SET TBLPROPERTIES (index_columns = 'a, b') names their columns, and DESCRIBE DETAIL lists them")

var errNoConstraint = errors.New("a column has no default, and no constraint but NOT NULL: leave this out, " +
	"and keep a key unique by writing with MERGE or an upsert")

// explainFailure replaces the error of a text that does not parse, if the text asks for such work, an index or a constraint.
func explainFailure(text string, err error) error {
	p := syntax.NewParser(text)
	for last := (syntax.Token{}); p.Peek().Kind != syntax.TokenEnd; {
		token := p.Next()
		if work := engineWork(last, token, p.Peek()); work != "" {
			return syntax.ErrorAt(text, token.Offset, EngineError{work})
		}
		if (last.Is("CREATE") || last.Is("DROP")) && token.Is("INDEX") || last.Is("SHOW") && token.Is("INDEXES") {
			return syntax.ErrorAt(text, token.Offset, errNoIndexStatement)
		}
		if (token.Is("PRIMARY") || token.Is("FOREIGN")) && p.Peek().Is("KEY") {
			return syntax.ErrorAt(text, token.Offset, errNoConstraint)
		}
		last = token
	}
	return err
}

func engineWork(before, t, after syntax.Token) string {
	switch {
	case t.Is("JOIN"):
		return "joins"
	case t.Is("OVER") && before.Is(")"):
		return "window functions"
	case t.Is("RECURSIVE") && before.Is("WITH"), t.Is("EXISTS") && after.Is("("), t.Is("GROUPING") && after.Is("SETS"),
		t.Is("UNION"), t.Is("INTERSECT"), t.Is("EXCEPT") && !before.Is("*"):
		return strings.ToUpper(t.Text)
	}
	return ""
}
