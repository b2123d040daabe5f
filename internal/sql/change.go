package sql

import (
	"errors"

	"flightd/internal/dml"
	"flightd/internal/sql/report"
)

// assignment is column = value.
type assignment struct {
	column name
	value  *expression
}

type update struct {
	*tableRef
	set []assignment
}

func (p *parser) update() (command, report.Form) {
	u := &update{tableRef: p.table()}
	u.alias = p.tableAlias()
	p.Require("SET")
	u.set = separated(p, func() assignment {
		column := p.key()
		p.Require("=")
		return assignment{column, p.expression()}
	})
	p.where(u.tableRef)
	return u, report.Written
}

func (u *update) run(c *call) (any, error) {
	s, err := c.open(u.tableRef)
	if err != nil {
		return nil, err
	}
	set := make([]dml.Set, len(u.set))
	for i, a := range u.set {
		target, err := a.column.path().Find(s.Schema.Fields())
		if err != nil {
			return nil, c.errorAt(a.column.offset, err)
		}
		set[i] = dml.Set{Column: target.Name, Value: c.unbound(s, a.value)}
	}
	return c.db.DML.Update(c.ctx, c.replacing(), set, c.unbound(s, s.where))
}

type deletion struct{ *tableRef }

func (p *parser) delete() (command, report.Form) {
	p.Require("FROM")
	t := p.table()
	word := p.Peek()
	t.alias = p.tableAlias()
	if p.where(t); t.alias != "" && t.where == nil && !word.Is("AS") { // A typo taken for an alias would delete every row.
		p.refuse(word.Offset, "unexpected %q: add a WHERE or, to delete all rows, leave the word out", t.alias)
	}
	return deletion{t}, report.Written
}

func (d deletion) run(c *call) (any, error) {
	s, err := c.open(d.tableRef)
	if err != nil {
		return nil, err
	}
	return c.db.DML.Delete(c.ctx, c.replacing(), c.unbound(s, s.where))
}

type truncation struct {
	*tableRef
	partition []assignment
}

func (p *parser) truncate() (command, report.Form) {
	p.Accept("TABLE")
	t := &truncation{p.table(), p.partition()}
	for _, a := range t.partition {
		if a.value == nil {
			p.FailAt(a.column.offset, errors.New("TRUNCATE needs a value for each column in PARTITION"))
		}
	}
	return t, report.Written
}

func (t *truncation) run(c *call) (any, error) {
	if t.partition == nil {
		return c.db.DML.Truncate(c.ctx, c.write())
	}
	s, err := c.open(t.tableRef)
	if err != nil {
		return nil, err
	}
	fixed, err := c.partitionValues(s, t.partition)
	if err == nil {
		err = c.checkExact(fixed)
	}
	if err != nil {
		return nil, err
	}
	return c.db.DML.Delete(c.ctx, c.write(), c.partitionFilter(fixed...))
}
