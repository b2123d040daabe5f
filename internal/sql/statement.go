// Package sql parses SQL statements and turns each into a typed request.
package sql

import (
	"slices"
	"strings"

	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/sql/report"
)

// MaxStatementBytes bounds the memory of a parsed statement, which is many times its text.
const MaxStatementBytes = 4 << 20

// statement is a parsed text. It knows nothing of tables yet.
type statement struct {
	text    string
	command command
	// form names the table that shows the outcome, for all but a SELECT.
	form report.Form
	// tables lists those that the text names, in order.
	tables []*tableRef
	// subqueries lists those in expressions, each after those that it holds.
	subqueries []*selection
	// parameterized lists the expressions that hold a ?, and placeholders counts those.
	parameterized []*expression
	placeholders  int
}

// A command runs one kind of statement, and returns the outcome of the matching action.
type command interface {
	run(c *call) (outcome any, err error)
}

// verbs holds the parser of each kind of statement, which starts after the first word.
var verbs = map[string]func(*parser) (command, report.Form){
	"INSERT":   (*parser).insert,
	"UPDATE":   (*parser).update,
	"DELETE":   (*parser).delete,
	"MERGE":    (*parser).merge,
	"TRUNCATE": (*parser).truncate,
	"CREATE":   (*parser).create,
	"ALTER":    (*parser).alter,
	"COMMENT":  (*parser).comment,
	"DROP":     (*parser).drop,
	"RESTORE":  (*parser).restore,
	"OPTIMIZE": (*parser).optimize,
	"REORG":    (*parser).reorg,
	"VACUUM":   (*parser).vacuum,
	"SET":      (*parser).set,
	"RESET":    (*parser).reset,
	"EXPLAIN":  (*parser).explain,
	"SHOW":     (*parser).show,
	"DESCRIBE": (*parser).describe,
	"DESC":     (*parser).describe,
}

func parse(text string) (*statement, error) {
	if len(text) > MaxStatementBytes {
		return nil, fault.Exhausted("a statement may have %d bytes, and this one has %d; send rows as parameters or as an upload",
			MaxStatementBytes, len(text))
	}
	p := newParser(text)
	p.verb()
	p.placeholders = p.Params
	if p.Accept(";") && !p.atEnd() {
		p.refuse(p.Peek().Offset, "send one statement at a time")
	}
	if !p.atEnd() {
		p.Expected("the end of the statement")
	}
	if p.Err() != nil {
		return nil, explainFailure(text, p.Err())
	}
	return p.statement, nil
}

func (p *parser) verb() {
	if startsQuery(p.Peek()) || p.Peek().Is("(") {
		p.command = p.subquery()
		return
	}
	switch first := p.Next(); {
	case first.Kind != syntax.TokenWord:
		p.refuse(first.Offset, "expected a statement, such as SELECT * FROM sales")
	case slices.ContainsFunc([]string{"BEGIN", "START", "COMMIT", "ROLLBACK"}, first.Is):
		p.refuse(first.Offset, "transactions are not statements: use your driver's, or the actions begin, commit and rollback")
	case verbs[strings.ToUpper(first.Text)] == nil:
		p.FailAt(first.Offset, fault.Unknown("statement", first.Text, append(sortedKeys(verbs), "SELECT", "WITH")))
	default:
		p.command, p.form = verbs[strings.ToUpper(first.Text)](p)
	}
}

// errorAt places a cause at a byte offset of the text.
func (s *statement) errorAt(offset int, cause error) error {
	return syntax.ErrorAt(s.text, offset, cause)
}
