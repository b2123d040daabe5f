// Package clause parses the WHEN clauses of a merge, and resolves the names in them. Uploads and SQL share it.
package clause

import (
	"errors"
	"fmt"
	"slices"

	"flightd/internal/expr/syntax"
)

// When says which rows a clause is for.
type When int

// The kinds of row.
const (
	// Matched is a row of the table with the row of the source that has its key.
	Matched When = iota
	// NotMatched is a row of the source whose key the table lacks.
	NotMatched
	// NotMatchedBySource is a row of the table whose key the source lacks.
	NotMatchedBySource
	// Kinds counts them.
	Kinds
)

// Action is what a clause does to its rows.
type Action int

// The actions.
const (
	Nothing Action = iota
	Update
	Delete
	Insert
)

// Clause is WHEN … [AND condition] THEN action.
type Clause struct {
	When When
	// Condition is nil for all rows.
	Condition *syntax.Node
	Action    Action
	// Star sets each column that the source has too. Otherwise Columns, which are Name nodes, get Values.
	// An INSERT that lists no Columns fills all of them.
	Star            bool
	Columns, Values []*syntax.Node
	// Bare is set with Star for an UPDATE or INSERT that says no more, which in DuckDB pairs the columns by position.
	Bare bool
	// Offset is where the clause starts in its text.
	Offset int
}

// maxClauses bounds the memory of a merge, which for each clause grows with the number of columns.
const maxClauses = 256

// Upsert is the clauses of an upsert.
var Upsert = []Clause{{When: Matched, Action: Update, Star: true}, {When: NotMatched, Action: Insert, Star: true}}

// ParseAll parses a text that holds nothing but clauses.
func ParseAll(text string) (clauses []Clause, marks int, err error) {
	p := syntax.NewParser(text)
	if clauses = Parse(p, p.Expression); p.Peek().Kind != syntax.TokenEnd {
		p.Expected("WHEN or the end")
	}
	return clauses, p.Params, p.Err()
}

// Parse parses one clause or more. It calls expression for each condition and value.
func Parse(p *syntax.Parser, expression func() *syntax.Node) (clauses []Clause) {
	for len(clauses) == 0 || p.Peek().Is("WHEN") {
		c := parser{p, expression}.clause()
		if slices.ContainsFunc(clauses, func(earlier Clause) bool { return earlier.When == c.When && earlier.Condition == nil }) {
			p.FailAt(c.Offset, errors.New("this clause can never apply, as an earlier one of its kind has no condition; put that one last"))
		}
		if len(clauses) == maxClauses {
			p.FailAt(c.Offset, fmt.Errorf("a merge may have %d clauses; choose among values with CASE", maxClauses))
		}
		clauses = append(clauses, c)
	}
	return clauses
}

type parser struct {
	*syntax.Parser
	expression func() *syntax.Node
}

func (p parser) clause() Clause {
	c := Clause{Offset: p.Peek().Offset}
	if p.Require("WHEN"); p.Accept("NOT") {
		c.When = NotMatched
	}
	p.Require("MATCHED")
	if c.When == NotMatched && p.Accept("BY") && !p.Accept("TARGET") {
		p.Require("SOURCE")
		c.When = NotMatchedBySource
	}
	if p.Accept("AND") {
		c.Condition = p.expression()
	}
	p.Require("THEN")
	switch {
	case p.Accept("DO"):
		p.Require("NOTHING")
	case c.When == NotMatched:
		p.insert(&c)
	case p.Accept("DELETE"):
		c.Action = Delete
	case p.Accept("UPDATE"):
		p.update(&c)
	default:
		p.Expected("UPDATE, DELETE or DO NOTHING")
	}
	return c
}

func (p parser) update(c *Clause) {
	if c.Action = Update; c.When == Matched && p.allColumns(c) {
		return
	}
	p.Require("SET")
	if c.Star = c.When == Matched && p.star(); c.Star {
		return
	}
	for more := true; more; more = p.Accept(",") {
		c.Columns = append(c.Columns, p.column())
		p.Require("=")
		c.Values = append(c.Values, p.expression())
	}
}

func (p parser) insert(c *Clause) {
	if !p.Accept("INSERT") {
		p.Expected("INSERT or DO NOTHING")
	}
	if c.Action, c.Star = Insert, p.star(); c.Star || p.allColumns(c) {
		return
	}
	if p.Peek().Is("(") {
		c.Columns = p.list(p.column)
	}
	if !p.Accept("VALUES") {
		p.Expected("VALUES, or * for the columns that the source and the table both have")
	}
	c.Values = p.list(p.expression)
}

// star parses a *, if one comes next.
func (p parser) star() bool {
	found := p.Accept("*")
	if next := p.Peek(); found && (next.Is("EXCEPT") || next.Is("EXCLUDE")) {
		p.FailAt(next.Offset, errors.New("* takes every column that both sides have; list the columns to write, "+
			"or leave the others out of the source, as with SELECT * EXCLUDE (…)"))
	}
	return found
}

// allColumns parses DuckDB's forms of *, if one comes next: BY NAME, or the end of the clause.
func (p parser) allColumns(c *Clause) bool {
	next := p.Peek()
	c.Bare = next.Kind == syntax.TokenEnd || next.Is(";") || next.Is("WHEN")
	if c.Star = c.Bare; p.Accept("BY") {
		p.Require("NAME")
		c.Star = true
	}
	return c.Star
}

func (p parser) list(item func() *syntax.Node) (items []*syntax.Node) {
	p.Require("(")
	for more := true; more; more = p.Accept(",") {
		items = append(items, item())
	}
	p.Require(")")
	return items
}

func (p parser) column() *syntax.Node {
	n := &syntax.Node{Kind: syntax.Name, Offset: p.Peek().Offset}
	for more := true; more; more = p.Accept(".") {
		if kind := p.Peek().Kind; kind != syntax.TokenWord && kind != syntax.TokenQuoted {
			p.Expected("the name of a column")
		}
		name := p.Next()
		n.Path = append(n.Path, syntax.Identifier{Text: name.Text, Quoted: name.Kind == syntax.TokenQuoted})
	}
	return n
}
