package sql

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/query"
	"flightd/internal/sql/catalog"
	"flightd/internal/sql/report"
	"flightd/internal/txn"
	"flightd/internal/vec"
)

// maxSelects bounds the SELECTs that a statement plans. One that WITH names counts each time that it is used.
const maxSelects = 1024

// Pin ties a SELECT to the rows that it first saw.
type Pin struct {
	// Tables has an entry for each table in the text, in order.
	Tables []TablePin `json:"tables"`
	Now    time.Time  `json:"now"`
}

// TablePin is the snapshot that a SELECT reads of one table.
type TablePin struct {
	Version *int64      `json:"version,omitempty"`
	Part    *query.Part `json:"part"`
}

// reads is the state of the SELECTs in one run of a command.
type reads struct {
	planner *query.Planner
	selects int
	// seen has the snapshots that they read, and ownVersion that of the table that the command writes, if any.
	seen       Pin
	ownVersion *int64
}

// awaitVersions lets a follower catch up with the statement's min_version, and with the versions of its pin.
func (c *call) awaitVersions() (err error) {
	if c.MinVersion != nil {
		err = c.db.Txns.Await(c.ctx, c.tables[0].text, c.MinVersion, nil)
	}
	for i := 0; err == nil && c.pin != nil && i < min(len(c.tables), len(c.pin.Tables)); i++ {
		err = c.db.Txns.Await(c.ctx, c.tables[i].text, nil, c.pin.Tables[i].Version)
	}
	return err
}

// runCommand runs the command once, after its subqueries.
func (c *call) runCommand() (outcome any, err error) {
	if err = c.startReads(); err == nil {
		outcome, err = c.command.run(c)
	}
	if result, isQuery := outcome.(*Result); isQuery && err == nil {
		result.Close = c.planner.Close
	} else if c.planner != nil {
		c.planner.Close()
	}
	return outcome, err
}

// startReads takes one snapshot of the tables that the statement selects from, and runs its subqueries.
func (c *call) startReads() error {
	c.reads = reads{seen: Pin{make([]TablePin, len(c.tables)), time.Now()}}
	if c.pin != nil {
		if c.seen.Now = c.pin.Now; len(c.pin.Tables) != len(c.tables) {
			return fault.Invalid(`the ticket's "pin" is not one that the server made`)
		}
	}
	var names []string
	for _, t := range c.tables {
		if t.selected && !catalog.IsSystem(t.text) {
			names = append(names, t.text)
		}
	}
	planner, err := c.db.Query.NewPlanner(c.ctx, c.Transaction, names)
	if err != nil {
		return err
	}
	c.planner, planner.Statement = planner, expr.Unbound{Source: c.text, Params: c.params, Now: c.seen.Now}
	planner.ReadAll, planner.Dry = c.Skipping != nil && !*c.Skipping, c.preparing || c.form == report.Explained
	for _, q := range c.subqueries {
		request, err := c.request(q)
		if err == nil {
			err = planner.AddSubquery(c.ctx, request, q.afterIn, c.preparing)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// request looks up a SELECT's table, and evaluates its limits.
func (c *call) request(q *selection) (_ *query.Select, err error) {
	if c.selects++; c.selects > maxSelects {
		return nil, fault.Exhausted("a statement may have %d SELECTs, counting one that WITH names each time that it is used", maxSelects)
	}
	request := q.Select
	if f := q.from; f != nil {
		request.From = &query.From{TableName: f.TableName, Columns: texts(f.columns), Offset: f.offset}
		if f.query != nil {
			request.From.Query, err = c.request(f.query)
		} else {
			request.From.Source, err = c.source(f.table)
		}
	}
	if err == nil && q.limit != nil && c.canEvaluate(q.limit) {
		request.Limit, err = c.count(q.limit)
	}
	if err == nil && q.skip != nil && c.canEvaluate(q.skip) {
		var offset *int64
		if offset, err = c.count(q.skip); err == nil {
			request.Offset = *offset
		}
	}
	return &request, err
}

func (c *call) source(t *tableRef) (query.Source, error) {
	if catalog.IsSystem(t.text) {
		if t.version != nil || t.asOf != nil {
			return nil, c.errorAt(t.offset, fmt.Errorf("%s has no earlier versions", t.text))
		}
		rows := catalog.SystemTable(t.text, c.db.Inspect.List(c.ctx))
		return query.InMemory(rows.Schema().Fields(), vec.Batch{Rows: int(rows.NumRows()), Columns: rows.Columns()}), nil
	}
	var pin TablePin
	at, err := c.at(t)
	if err != nil {
		return nil, err
	} else if c.pin != nil {
		if pin = c.pin.Tables[t.index]; pin.Version != nil {
			at.Version, at.AsOf = pin.Version, nil
		}
	}
	if t.changesFrom != nil {
		return c.changes(t, at, pin)
	}
	table, err := c.planner.Table(at, pin.Part)
	if err != nil {
		return nil, err
	}
	pin.Version, pin.Part = table.PartOf(0, 1)
	c.seen.Tables[t.index] = pin
	if t.index > 0 && strings.EqualFold(t.text, c.tables[0].text) && at.Version == nil && at.AsOf == nil {
		c.ownVersion = new(table.Version())
	}
	return table, nil
}

// plan plans a SELECT, and reads nothing yet. Targets, if any, are the columns that it fills.
func (q *selection) plan(c *call, targets []target) (*query.Plan, error) {
	request, err := c.request(q)
	if err != nil {
		return nil, err
	}
	fields := make([]column.Field, len(targets))
	for i, t := range targets {
		fields[i] = t.Field
	}
	return c.planner.Plan(request, fields)
}

// open returns a SELECT's rows, which can be read until the command ends.
func (q *selection) open(c *call, targets []target) (*Result, error) {
	plan, err := q.plan(c, targets)
	if err != nil {
		return nil, err
	}
	return &Result{Stream: plan.Stream(c.ctx), Rows: plan.Count, Version: plan.Version()}, nil
}

func (q *selection) run(c *call) (any, error) {
	result, err := q.open(c, nil)
	if err != nil {
		return nil, err
	}
	options := Options{Params: c.encodedParams(), Transaction: c.Transaction, Skipping: c.Skipping}
	result.Ticket = Ticket{SQL: c.text, Options: options, Pin: new(c.seen)}
	result.Outcome = struct {
		Ticket  Ticket `json:"ticket"`
		Version int64  `json:"version,omitempty"`
	}{result.Ticket, result.Version}
	return result, nil
}

func (e explain) run(c *call) (any, error) {
	plan, err := e.plan(c, nil)
	if err != nil {
		return nil, err
	}
	return plan.Explain(c.ctx)
}

// replacing is write for a statement that changes or removes rows. If it has selected from its own table, it must
// not act on rows that were committed after that read. A transaction's read set sees to the same.
func (c *call) replacing() txn.Write {
	w := c.write()
	if w.Transaction == "" {
		w.ExpectedVersion, w.SelectedVersion = cmp.Or(w.ExpectedVersion, c.ownVersion), c.ownVersion
	}
	return w
}
