package sql

import (
	"strings"

	"flightd/internal/expr/syntax"
)

// EngineError refuses work that belongs to the client's own engine. The front that knows the client adds
// how to hand the rows over.
type EngineError struct{ work string }

func (e EngineError) Error() string {
	return "flightd answers queries on one table, and leaves " + e.work + " to an engine such as DuckDB"
}

// explainFailure replaces the error of a text that does not parse, if the text asks for such work.
func explainFailure(text string, err error) error {
	p := syntax.NewParser(text)
	for last := (syntax.Token{}); p.Peek().Kind != syntax.TokenEnd; {
		token := p.Next()
		if work := engineWork(last, token, p.Peek()); work != "" {
			return syntax.ErrorAt(text, token.Offset, EngineError{work})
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
