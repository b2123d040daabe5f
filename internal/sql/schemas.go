package sql

import (
	"strings"

	"flightd/internal/fault"
	"flightd/internal/sql/catalog"
	"flightd/internal/txn"
)

func (p *parser) schemaName() string {
	parts, _ := p.path("a schema")
	return strings.Join(parts, ".")
}

// showSchemas is SHOW SCHEMAS.
type showSchemas struct{ pattern *expression }

func (s showSchemas) run(c *call) (any, error) {
	matches, err := c.matcher(s.pattern)
	if err != nil {
		return nil, err
	}
	rows := []map[string]any{}
	for _, name := range catalog.Schemas(c.db.Inspect.List(c.ctx)) {
		if matches(name) {
			rows = append(rows, map[string]any{"schema": name})
		}
	}
	return map[string]any{"schemas": rows}, nil
}

// createSchema is CREATE SCHEMA, which tools send before their first table. There is nothing to do.
type createSchema struct{}

func (p *parser) createSchema() command {
	p.phrase("IF", "NOT", "EXISTS")
	p.schemaName()
	return createSchema{}
}

func (createSchema) run(*call) (any, error) { return txn.Outcome{}, nil }

// dropSchema is DROP SCHEMA. A schema ends with its last table, so this only checks that none is left.
type dropSchema struct{ name string }

func (p *parser) dropSchema() command {
	p.phrase("IF", "EXISTS")
	d := dropSchema{p.schemaName()}
	if !p.Accept("CASCADE") {
		p.Accept("RESTRICT")
	}
	return d
}

func (d dropSchema) run(c *call) (any, error) {
	for _, t := range c.db.Inspect.List(c.ctx) {
		if schema, _ := catalog.SplitName(t.Name); strings.EqualFold(schema, d.name) {
			return nil, fault.Invalid("schema %q still has the table %q, and DROP SCHEMA drops no tables; use DROP TABLE for each", d.name, t.Name)
		}
	}
	return txn.Outcome{}, nil
}
