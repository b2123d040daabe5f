package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform"
	"flightd/internal/dml"
	"flightd/internal/expr/syntax"
	"flightd/internal/query"
	"flightd/internal/sql/report"
	"flightd/internal/vec"
)

// insert is INSERT INTO or INSERT OVERWRITE, with rows or with a query.
type insert struct {
	into      *tableRef
	overwrite bool
	partition []assignment
	columns   []name
	rows      [][]*expression
	query     *selection
}

// target is a column that an INSERT fills.
type target struct {
	column.Field
	// fixed is its value in the PARTITION clause, if it has one there.
	fixed *expression
}

func (p *parser) insert() (command, report.Form) {
	i := &insert{overwrite: p.oneOf("INTO", "OVERWRITE") == "OVERWRITE"}
	if i.overwrite {
		p.Accept("INTO")
	}
	p.Accept("TABLE")
	i.into = p.table()
	i.partition = p.partition()
	if ahead := *p.Parser; ahead.Accept("(") && !startsQuery(ahead.Peek()) {
		i.columns = enclosed(p, p.column)
	}
	if i.partition == nil {
		i.partition = p.partition()
	}
	if p.Peek().Is("(") || startsQuery(p.Peek()) {
		i.query = p.subquery()
	} else {
		p.oneOf("VALUES", "SELECT")
		i.rows = separated(p, func() []*expression { return enclosed(p, p.expression) })
	}
	return i, report.Written
}

// targets returns the columns that the rows fill, in order, and those that PARTITION fixes.
func (i *insert) targets(c *call, s source) (given, fixed []target, err error) {
	if fixed, err = c.partitionValues(s, i.partition); err != nil {
		return nil, nil, err
	}
	taken := map[int32]bool{}
	for _, t := range fixed {
		taken[t.ID] = true
	}
	for _, column := range i.columns {
		at, err := s.Schema.Find(column.text)
		if err == nil && taken[s.Schema.Columns[at].ID] {
			err = fmt.Errorf("column %q is named twice", column.text)
		}
		if err != nil {
			return nil, nil, c.errorAt(column.offset, err)
		}
		given, taken[s.Schema.Columns[at].ID] = append(given, target{Field: s.Schema.Fields()[at]}), true
	}
	for _, field := range s.Schema.Fields() {
		if i.columns == nil && !taken[field.ID] {
			given = append(given, target{Field: field})
		}
	}
	return given, fixed, nil
}

func (c *call) checkWidth(offset, values int, targets []target) error {
	if values == len(targets) {
		return nil
	}
	names := make([]string, len(targets))
	for i, t := range targets {
		names[i] = t.Name
	}
	return c.errorAt(offset, fmt.Errorf("there are %d values for the %d columns (%.200s); to fill only some, list them after the table",
		values, len(targets), strings.Join(names, ", ")))
}

func (i *insert) run(c *call) (any, error) {
	s, err := c.open(i.into)
	if err != nil {
		return nil, err
	}
	given, fixed, err := i.targets(c, s)
	if err == nil && i.overwrite && c.Rows == nil {
		err = c.checkExact(fixed)
	}
	if err != nil {
		return nil, err
	}
	request := dml.PutRequest{Write: c.write(), MustExist: true}
	switch {
	case !i.overwrite:
	case len(s.PartitionBy) == 0:
		request.Mode = dml.Overwrite
	case len(fixed) == len(s.PartitionBy) && i.query != nil:
		// The query may give no rows, and the named partition must then end up empty.
		request.Mode, request.Where = dml.Overwrite, c.partitionFilter(fixed...)
	default:
		request.Mode = dml.OverwritePartitions
	}
	var rows vec.Stream
	if i.query != nil {
		rows, err = i.selected(c, given, fixed)
	} else {
		rows, err = c.values(i.rows, given, fixed)
	}
	if err != nil {
		return nil, err
	}
	if i.overwrite {
		request.Write = c.replacing()
	}
	return c.db.DML.Put(c.ctx, request, rows)
}

// selected returns the fixed values and the query's rows, under the names of the columns that they fill.
func (i *insert) selected(c *call, given, fixed []target) (vec.Stream, error) {
	q, targets := &selection{from: &fromItem{query: i.query, offset: i.query.offset}}, slices.Concat(fixed, given)
	for _, t := range fixed {
		q.Items = append(q.Items, query.Item{Tree: t.fixed.Node})
	}
	q.Items = append(q.Items, query.Item{Tree: &syntax.Node{Kind: syntax.Star, Offset: i.query.offset}})
	result, err := q.open(c, targets)
	if err != nil {
		return vec.Stream{}, err
	}
	fields := result.Schema.Fields()
	if err := c.checkWidth(i.query.Items[0].Tree.Offset, len(fields)-len(fixed), given); err != nil {
		return vec.Stream{}, err
	}
	for at, t := range targets {
		fields[at].Name = t.Name
	}
	return conform.WithFields(result.Stream, fields), nil
}

func plainSchema(targets []target) *arrow.Schema {
	fields := make([]arrow.Field, len(targets))
	for i, t := range targets {
		fields[i] = arrow.Field{Name: t.Name, Type: t.Type, Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}
