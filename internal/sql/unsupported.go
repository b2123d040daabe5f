package sql

import (
	"fmt"
	"slices"
	"strings"

	"flightd/internal/expr/syntax"
)

// needsEngine is the error for work that takes a query engine.
func needsEngine(what string) error {
	return fmt.Errorf("flightd filters and projects, and leaves %s to your engine. Hand the scan to DuckDB:\n"+
		"  scan = cursor.execute(\"SELECT * FROM sales WHERE ...\").fetch_record_batch()\n"+
		"  duckdb.sql(\"SELECT region, sum(amount) FROM scan GROUP BY region ORDER BY region\")\n"+
		"That cursor is ADBC's. With pyarrow, scan is client.do_get(ticket).to_reader()", what)
}

// explainFailure replaces the error of a text that does not parse, if the text asks for a query engine.
func explainFailure(text string, err error) error {
	p := syntax.NewParser(text)
	for last := (syntax.Token{}); p.Peek().Kind != syntax.TokenEnd; {
		token := p.Next()
		if what := engineWork(last, token, p.Peek()); what != "" {
			return syntax.ErrorAt(text, token.Offset, needsEngine(what))
		}
		last = token
	}
	return err
}

func engineWork(before, t, after syntax.Token) string {
	switch {
	case t.Is("JOIN"):
		return "joins"
	case (t.Is("GROUP") || t.Is("ORDER")) && after.Is("BY"):
		return strings.ToUpper(t.Text) + " BY"
	case t.Is("SELECT") && before.Is("("), t.Is("WITH") && before.Kind == syntax.TokenEnd:
		return "subqueries"
	case t.Is("DISTINCT") && !after.Is("FROM"), t.Is("OVER") && before.Is(")"), t.Is("OFFSET") && after.Kind == syntax.TokenNumber,
		slices.ContainsFunc([]string{"HAVING", "UNION", "INTERSECT", "EXCEPT"}, t.Is):
		return strings.ToUpper(t.Text)
	}
	return ""
}
