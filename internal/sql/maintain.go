package sql

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/maintain"
	"flightd/internal/snapshot"
	"flightd/internal/sql/report"
)

type optimization struct {
	*tableRef
	full, purge, dryRun bool
}

func (p *parser) optimize() (command, report.Form) {
	p.Accept("TABLE")
	o := &optimization{tableRef: p.table(), full: p.Accept("FULL"), purge: p.Accept("PURGE")}
	if p.Peek().Is("ZORDER") {
		p.refuse(p.Peek().Offset, "keys belong to the table: run ALTER TABLE ... CLUSTER BY (...), then OPTIMIZE")
	}
	p.where(o.tableRef)
	o.dryRun = p.phrase("DRY", "RUN")
	return o, report.Optimized
}

// reorg parses Delta's spelling of OPTIMIZE ... PURGE.
func (p *parser) reorg() (command, report.Form) {
	p.Accept("TABLE")
	o := &optimization{tableRef: p.table(), purge: true}
	if p.where(o.tableRef); !p.phrase("APPLY", "(", "PURGE", ")") {
		p.Expected("APPLY (PURGE)")
	}
	return o, report.Optimized
}

func (o *optimization) run(c *call) (any, error) {
	s, err := c.open(o.tableRef)
	if err != nil {
		return nil, err
	}
	r := maintain.OptimizeRequest{Full: o.full, Purge: o.purge, DryRun: o.dryRun, Where: c.unbound(s, s.where), Properties: c.Settings}
	return c.db.Maintain.Optimize(c.ctx, c.write(), r, func(progress maintain.Progress) {
		if c.Progress != nil {
			c.Progress(progress)
		}
	})
}

type vacuum struct {
	*tableRef
	// retain counts units of so many seconds.
	retain *expression
	unit   int64
	dryRun bool
}

var secondsIn = map[string]int64{"SECOND": 1, "MINUTE": 60, "HOUR": 60 * 60, "DAY": 24 * 60 * 60}

func (p *parser) vacuum() (command, report.Form) {
	v := &vacuum{tableRef: p.table()}
	if p.Accept("RETAIN") {
		v.retain = p.typed(arrow.PrimitiveTypes.Int64)
		unit := p.Next()
		if v.unit = secondsIn[strings.TrimSuffix(strings.ToUpper(unit.Text), "S")]; v.unit == 0 {
			p.refuse(unit.Offset, "expected SECONDS, MINUTES, HOURS or DAYS")
		}
	}
	v.dryRun = p.phrase("DRY", "RUN")
	return v, report.Vacuumed
}

func (v *vacuum) run(c *call) (any, error) {
	r := maintain.VacuumRequest{Write: c.write(), DryRun: v.dryRun}
	r.Transaction = "" // Drivers put every statement in one.
	if v.retain != nil {
		units, err := c.count(v.retain)
		if err != nil {
			return nil, err
		}
		r.RetainSeconds = new(min(*units, snapshot.MaxRetainSeconds+1) * v.unit) // An overflow could retain nothing.
	}
	return c.db.Maintain.Vacuum(c.ctx, r)
}

type restoration struct{ *tableRef }

func (p *parser) restore() (command, report.Form) {
	p.Accept("TABLE")
	t := p.table()
	p.Accept("TO")
	if p.timeTravel(t); t.version == nil && t.asOf == nil {
		p.Expected("VERSION AS OF or TIMESTAMP AS OF")
	}
	return restoration{t}, report.Written
}

func (r restoration) run(c *call) (any, error) {
	s, err := c.open(r.tableRef)
	if err != nil {
		return nil, err
	}
	return c.db.DML.Restore(c.ctx, c.write(), s.Version)
}
