package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/dml"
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

func (p *parser) insert() (command, form) {
	i := &insert{overwrite: p.oneOf("INTO", "OVERWRITE") == "OVERWRITE"}
	if i.overwrite {
		p.Accept("INTO")
	}
	p.Accept("TABLE")
	i.into = p.table()
	i.partition = p.partition()
	if ahead := *p.Parser; ahead.Accept("(") && !ahead.Accept("SELECT") {
		i.columns = enclosed(p, p.column)
	}
	if i.partition == nil {
		i.partition = p.partition()
	}
	if p.Peek().Is("(") {
		i.query = p.subquery()
	} else if p.oneOf("VALUES", "SELECT") == "SELECT" {
		i.query = p.query()
	} else {
		i.rows = separated(p, func() []*expression { return enclosed(p, p.expression) })
	}
	return i, written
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
	if i.query != nil {
		return i.putQuery(c, request, given, fixed)
	}
	rows, err := c.values(i.rows, given, fixed)
	if err != nil {
		return nil, err
	}
	return c.db.DML.Put(c.ctx, request, rows)
}

func (i *insert) putQuery(c *call, request dml.PutRequest, given, fixed []target) (any, error) {
	q, targets := *i.query, slices.Concat(fixed, given)
	q.items = nil
	for _, t := range fixed {
		q.items = append(q.items, item{name: name{text: t.Name, offset: t.fixed.from}, value: t.fixed})
	}
	q.items = append(q.items, i.query.items...)
	result, err := q.open(c, targets)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	fields := result.Schema.Fields()
	if err := c.checkWidth(i.query.items[0].offset, len(fields)-len(fixed), given); err != nil {
		return nil, err
	}
	for at, t := range targets {
		fields[at].Name = t.Name
	}
	if i.rewritesItself() && request.Transaction == "" && request.ExpectedVersion == nil {
		request.ExpectedVersion = &result.Version // Otherwise it would overwrite rows committed after the SELECT.
	}
	return c.db.DML.Put(c.ctx, request, Relabel(result.Stream, fields))
}

func (i *insert) rewritesItself() bool {
	from := i.query.from
	return i.overwrite && from != nil && strings.EqualFold(from.text, i.into.text) && from.version == nil && from.asOf == nil
}

func plainSchema(targets []target) *arrow.Schema {
	fields := make([]arrow.Field, len(targets))
	for i, t := range targets {
		fields[i] = arrow.Field{Name: t.Name, Type: t.Type, Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}
