package sql

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/vec"
)

// partition parses a PARTITION clause, if one comes next. A column in it may lack a value.
func (p *parser) partition() []assignment {
	if !p.Accept("PARTITION") {
		return nil
	}
	return enclosed(p, func() assignment {
		a := assignment{column: p.column()}
		if p.Accept("=") {
			if a.value = p.expression(); p.Err() == nil && a.value.Count(syntax.Name) > 0 {
				p.FailAt(a.value.from, errors.New("a partition's value must be a constant; a string takes single quotes"))
			}
		}
		return a
	})
}

// partitionValues checks a PARTITION clause, and returns the columns to which it gives a value.
func (c *call) partitionValues(s source, clause []assignment) (fixed []target, err error) {
	var named []int
	for _, a := range clause {
		at, err := s.Schema.Find(a.column.text)
		switch {
		case err != nil:
		case !slices.Contains(s.PartitionBy, s.Schema.Columns[at].ID):
			err = fmt.Errorf("table %q is not partitioned by %q", s.text, a.column.text)
		case slices.Contains(named, at):
			err = fmt.Errorf("column %q is named twice", a.column.text)
		}
		if err != nil {
			return nil, c.errorAt(a.column.offset, err)
		}
		if named = append(named, at); a.value != nil {
			fixed = append(fixed, target{s.Schema.Fields()[at], a.value})
		}
	}
	return fixed, nil
}

// checkExact refuses a value that its column would round, and that would so name another partition.
func (c *call) checkExact(fixed []target) error {
	for _, t := range fixed {
		stored, err := c.evaluate(t.fixed, t.Field)
		if err != nil {
			return err
		}
		test, err := c.partitionFilter(t).Filter([]column.Field{t.Field})
		if err != nil {
			return err
		}
		same, err := test.Select(vec.ColumnsOf(vec.Batch{Rows: 1, Columns: []arrow.Array{stored}}), nil)
		if err != nil {
			return err
		}
		if len(same) == 0 {
			return c.errorAt(t.fixed.from, fmt.Errorf("no partition has this value, as column %q is of type %s", t.Name, t.Type))
		}
	}
	return nil
}

// partitionFilter returns the filter for the rows of the fixed partitions.
func (c *call) partitionFilter(fixed ...target) *expr.Unbound {
	where := c.withParams(&syntax.Node{Kind: syntax.And})
	for _, t := range fixed {
		column := &syntax.Node{Kind: syntax.Name, Offset: t.fixed.from, Path: []syntax.Identifier{{Text: t.Name, Quoted: true}}}
		where.Tree.Args = append(where.Tree.Args, &syntax.Node{Kind: syntax.Is, Offset: t.fixed.from, Args: []*syntax.Node{column, t.fixed.Node}})
	}
	if len(fixed) == 1 {
		where.Tree = where.Tree.Args[0]
	}
	return where
}
