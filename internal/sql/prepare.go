package sql

import (
	"cmp"
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/db"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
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
	signature, err := c.signature()
	if c.planner != nil {
		c.planner.Close()
	}
	return signature, c.locate(err)
}

func (c *call) signature() (Signature, error) {
	s := Signature{Result: c.form.Schema(), Update: c.form.CountsRows(), Parameters: make([]arrow.Field, c.placeholders)}
	if err := c.startReads(); err != nil {
		return s, err
	}
	if q, isQuery := c.command.(*selection); isQuery {
		switch plan, err := q.plan(c, nil); {
		case err == nil:
			s.Result = plan.Schema()
		case c.mayLackValues(err):
			s.Result = arrow.NewSchema([]arrow.Field{{Name: "unknown", Type: arrow.Null, Nullable: true}}, nil)
		default:
			return s, err
		}
	}
	if c.placeholders == 0 {
		return s, nil
	}
	wanted, own, err := c.targetTypes()
	typesIn := map[*selection]expr.TypeFinder{nil: own}
	for _, e := range c.parameterized {
		if typesIn[e.selection] == nil && err == nil {
			if typesIn[e.selection], err = c.typesIn(e.selection); c.mayLackValues(err) {
				typesIn[e.selection], err = func(*syntax.Node) arrow.DataType { return nil }, nil
			}
		}
		if err != nil {
			break
		}
		typesIn[e.selection].Infer(e.Node, cmp.Or(wanted[e.Node], e.want), func(index int, t arrow.DataType) {
			s.Parameters[index] = arrow.Field{Name: parameterName(index), Type: cmp.Or[arrow.DataType](t, arrow.BinaryTypes.String), Nullable: true}
		})
	}
	return s, err
}

// mayLackValues reports whether a statement may have failed only as its parameters have no values yet, as
// date_trunc(?, ts) does. Any true error comes again when the statement runs.
func (c *call) mayLackValues(err error) bool {
	return c.placeholders > 0 && errors.Is(err, fault.ErrInvalid)
}

func (c *call) typesIn(q *selection) (expr.TypeFinder, error) {
	request, err := c.request(q)
	if err != nil {
		return nil, err
	}
	return c.planner.Types(request)
}

// targetTypes returns the types of the expressions whose values go to a column of the statement's own table, and
// the finder for expressions over that table.
func (c *call) targetTypes() (wanted map[*syntax.Node]arrow.DataType, own expr.TypeFinder, err error) {
	var s source
	own = func(n *syntax.Node) arrow.DataType {
		if s.Definition != nil {
			if compiled, err := c.unbound(s, &expression{Node: n}).Compile(s.Schema.Fields()); err == nil {
				return compiled.Type()
			}
		}
		return nil // An error is reported when the statement runs.
	}
	if _, creates := c.command.(*creation); creates || len(c.tables) == 0 || c.tables[0].selected {
		return nil, own, nil
	} else if s, err = c.open(c.tables[0]); err != nil {
		return nil, own, err
	}
	wanted = map[*syntax.Node]arrow.DataType{}
	var assigned []assignment
	switch command := c.command.(type) {
	case *update:
		assigned = command.set
	case *merge:
		assigned = command.assigned()
	case *truncation:
		assigned = command.partition
	case *insert:
		given, _, err := command.targets(c, s)
		if err != nil {
			return nil, own, err
		}
		assigned = command.partition
		for _, row := range command.leadingValues() {
			for i, n := range row[:min(len(row), len(given))] {
				wanted[n] = given[i].Type
			}
		}
	}
	for _, a := range assigned {
		if target, err := a.column.path().Find(s.Schema.Fields()); err == nil && a.value != nil {
			wanted[a.value.Node] = target.Type
		}
	}
	return wanted, own, nil
}

// leadingValues returns the rows of VALUES, or else the select list up to any *.
func (i *insert) leadingValues() [][]*syntax.Node {
	rows := make([][]*syntax.Node, max(1, len(i.rows)))
	for at, row := range i.rows {
		for _, e := range row {
			rows[at] = append(rows[at], e.Node)
		}
	}
	for at := 0; i.query != nil && at < len(i.query.Items) && i.query.Items[at].Tree.Kind != syntax.Star; at++ {
		rows[0] = append(rows[0], i.query.Items[at].Tree)
	}
	return rows
}
