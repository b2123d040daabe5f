package sql

import (
	"errors"
	"maps"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/snapshot"
	"flightd/internal/sql/report"
	"flightd/internal/txn"
	"flightd/internal/vec"
)

// creation is CREATE [OR REPLACE] TABLE, with fields or with a query.
type creation struct {
	*tableRef
	ifMissing, replace     bool
	clusterByAuto          bool
	fields                 []arrow.Field
	query                  *selection
	clusterBy, partitionBy []name
	properties             snapshot.PropertyChanges
}

func (p *parser) create() (command, report.Form) {
	replace := p.phrase("OR", "REPLACE")
	if replace {
		p.Require("TABLE")
	} else if p.oneOf("TABLE", "SCHEMA") == "SCHEMA" {
		return p.createSchema(), report.Written
	}
	at := p.Peek().Offset
	cr := &creation{replace: replace, ifMissing: p.phrase("IF", "NOT", "EXISTS"), tableRef: p.table(), properties: snapshot.PropertyChanges{}}
	if cr.replace && cr.ifMissing {
		p.refuse(at, "OR REPLACE replaces a table that exists, and IF NOT EXISTS keeps it: leave one out")
	}
	if p.Peek().Is("(") {
		cr.fields = enclosed(p, p.columnDefinition)
	}
	for seen := map[string]bool{}; !p.atLast() && cr.query == nil; {
		at, clause := p.Peek().Offset, ""
		if clause = p.oneOf("PARTITIONED", "CLUSTER", "TBLPROPERTIES", "COMMENT", "USING", "AS"); seen[clause] {
			p.refuse(at, "%s comes twice", clause)
		}
		switch seen[clause] = true; clause {
		case "PARTITIONED":
			p.Require("BY")
			cr.partitionBy = enclosed(p, p.column)
		case "CLUSTER":
			cr.clusterBy, cr.clusterByAuto = p.clusterBy()
		case "TBLPROPERTIES":
			maps.Copy(cr.properties, p.properties(p.property))
		case "COMMENT":
			cr.properties["comment"] = p.commentText()
		case "USING":
			p.Require("DELTA")
		case "AS":
			if cr.fields != nil {
				p.refuse(at, "the SELECT gives the columns: leave out their list, or INSERT afterwards")
			}
			cr.query = p.subquery()
		}
	}
	if cr.fields == nil && cr.query == nil {
		p.Expected("the columns in parentheses, or AS SELECT")
	}
	return cr, report.Written
}

// clusterBy parses what follows CLUSTER. The keys are never nil.
func (p *parser) clusterBy() (keys []name, auto bool) {
	p.Require("BY")
	if auto = p.Accept("AUTO"); auto || p.Accept("NONE") {
		return []name{}, auto
	}
	return enclosed(p, p.key), false
}

func (cr *creation) run(c *call) (any, error) {
	outcome, err := cr.create(c)
	if cr.ifMissing && errors.Is(err, fault.ErrExists) {
		return c.db.Txns.RunNoChange(c.ctx, c.write())
	}
	return outcome, err
}

func (cr *creation) create(c *call) (_ txn.Outcome, err error) {
	r := ingest.NewTable{ClusterBy: paths(cr.clusterBy), ClusterByAuto: cr.clusterByAuto, PartitionBy: texts(cr.partitionBy), Properties: cr.properties}
	if cr.query == nil {
		if err := cr.check(c, cr.fields); err != nil {
			return txn.Outcome{}, err
		}
		schema := arrow.NewSchema(cr.fields, nil)
		if cr.replace {
			return c.db.DDL.Replace(c.ctx, c.write(), r, vec.NoRows(schema))
		}
		return c.db.DDL.Create(c.ctx, c.write(), r, schema)
	}
	result, err := cr.query.open(c, nil)
	if err != nil {
		return txn.Outcome{}, err
	}
	if err := cr.check(c, result.Schema.Fields()); err != nil {
		return txn.Outcome{}, err
	}
	if cr.replace {
		return c.db.DDL.Replace(c.ctx, c.replacing(), r, result.Stream)
	}
	return c.db.DDL.CreateFrom(c.ctx, c.write(), r, result.Stream)
}

func (cr *creation) check(c *call, fields []arrow.Field) error {
	plain := make([]column.Field, len(fields))
	for i, field := range fields {
		plain[i] = column.Field{Name: field.Name, Type: vec.Plain(field.Type)}
	}
	if err := c.checkKeys(plain, cr.partitionBy...); err != nil {
		return err
	}
	return c.checkKeys(plain, cr.clusterBy...)
}

type drop struct {
	*tableRef
	ifExists bool
}

func (p *parser) drop() (command, report.Form) {
	if p.oneOf("TABLE", "SCHEMA") == "SCHEMA" {
		return p.dropSchema(), report.Written
	}
	return drop{ifExists: p.phrase("IF", "EXISTS"), tableRef: p.table()}, report.Written
}

func (d drop) run(c *call) (any, error) {
	outcome, err := c.db.DDL.Drop(c.ctx, c.write())
	if d.ifExists && isMissing(err) {
		return c.db.Txns.RunNoChange(c.ctx, c.write())
	}
	return outcome, err
}
