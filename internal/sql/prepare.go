package sql

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/db"
	"flightd/internal/expr/syntax"
	"flightd/internal/value"
)

// Signature is what a statement takes and gives.
type Signature struct {
	// Parameters has a field for each ?, of the type that it meets. Where none is known, it is a string.
	Parameters []arrow.Field
	Result     *arrow.Schema
	// Update says that the result is no more than a count of rows and a version.
	Update bool
}

// Prepare checks a statement's syntax and finds its signature. It runs nothing and keeps nothing.
func Prepare(ctx context.Context, db *db.DB, text, transaction string) (_ Signature, err error) {
	c := &call{db: db, ctx: ctx, preparing: true}
	if c.statement, err = parse(text); err != nil {
		return Signature{}, err
	}
	c.Transaction, c.params = transaction, make([]value.Param, c.placeholders)
	signature := Signature{Result: forms[c.form].schema, Update: c.form == written}
	if q, isQuery := c.command.(*selection); isQuery {
		p, _, err := q.plan(c, nil)
		if err != nil {
			return Signature{}, c.locate(err)
		}
		signature.Result = p.describe()
	}
	typeContexts, err := c.typeContexts()
	for _, e := range c.parameterized {
		around := typeContexts[e]
		around.infer(e.Node, cmp.Or(around.want, e.want), func(t arrow.DataType) {
			name := parameterName(len(signature.Parameters))
			signature.Parameters = append(signature.Parameters, arrow.Field{Name: name, Type: cmp.Or[arrow.DataType](t, arrow.BinaryTypes.String), Nullable: true})
		})
	}
	return signature, c.locate(err)
}

// typeContext is what an expression's placeholders can take their types from.
type typeContext struct {
	source source
	want   arrow.DataType
}

func (c *call) typeContexts() (map[*expression]typeContext, error) {
	all := map[*expression]typeContext{}
	if c.placeholders == 0 {
		return all, nil
	}
	for i, t := range c.tables {
		if _, creates := c.command.(*creation); creates && i == 0 {
			continue
		}
		s, err := c.open(t)
		if err != nil {
			return nil, err
		}
		if all[t.where] = (typeContext{source: s}); i == 0 {
			if err := c.addTargets(s, all); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// addTargets adds the expressions whose values go to a column of the statement's own table.
func (c *call) addTargets(s source, all map[*expression]typeContext) error {
	var assigned []assignment
	switch command := c.command.(type) {
	case *update:
		assigned = command.set
	case *truncation:
		assigned = command.partition
	case *insert:
		given, _, err := command.targets(c, s)
		if err != nil {
			return err
		}
		assigned = command.partition
		for _, row := range command.leadingValues() {
			for i, e := range row[:min(len(row), len(given))] {
				all[e] = typeContext{s, given[i].Type}
			}
		}
	}
	for _, a := range assigned {
		if at, err := s.Schema.Find(a.column.text); err == nil {
			all[a.value] = typeContext{s, s.Schema.Fields()[at].Type}
		}
	}
	return nil
}

// leadingValues returns the rows of VALUES, or else the select list up to any *.
func (i *insert) leadingValues() [][]*expression {
	if i.query == nil {
		return i.rows
	}
	var row []*expression
	for _, it := range i.query.items {
		if it.star {
			break
		}
		row = append(row, it.value)
	}
	return [][]*expression{row}
}

// infer calls found for each ? of a tree, in order, with the type that it meets or with nil.
func (s typeContext) infer(n *syntax.Node, want arrow.DataType, found func(arrow.DataType)) {
	switch n.Kind {
	case syntax.Param:
		found(want)
	case syntax.Like, syntax.Concat:
		want = arrow.BinaryTypes.String
	case syntax.And, syntax.Or, syntax.Not:
		want = arrow.FixedWidthTypes.Boolean
	case syntax.Compare, syntax.Is, syntax.Between, syntax.In:
		want = s.typeAmong(n.Args)
	case syntax.Cast:
		want = nil // A string holds any value exactly, and casts to every type.
	default:
		want = cmp.Or(s.typeAmong(n.Args), want)
	}
	for _, arg := range n.Args {
		s.infer(arg, want, found)
	}
}

// typeAmong returns the type of the first column or cast among some operands, or nil.
func (s typeContext) typeAmong(operands []*syntax.Node) (t arrow.DataType) {
	for i := 0; i < len(operands) && t == nil; i++ {
		switch n := operands[i]; {
		case n.Kind == syntax.Cast:
			t, _ = value.ParseType(n.Text) // An unknown type is refused when the statement runs,
		case n.Kind == syntax.Name && s.source.tableRef != nil:
			column, _ := s.source.find(n) // and so is an unknown column.
			t = column.Type
		default:
			t = s.typeAmong(n.Args)
		}
	}
	return t
}
