package query

import (
	"flightd/internal/snapshot"
	"flightd/internal/txn"
)

// Table is the source for one snapshot of a table.
type Table struct {
	*Scan
	planner *Planner
}

// Table picks a snapshot of one of the planner's tables. part is nil, or from Scan.PartOf.
func (p *Planner) Table(at At, part *Part) (*Table, error) {
	s := &Scan{svc: p.svc, request: Request{At: at, Part: part, ReadAll: p.ReadAll}}
	if err := s.request.check(); err != nil {
		return nil, err
	}
	return &Table{s, p}, p.txn.WithTable(at.Table, s.pickSnapshot)
}

// Schema returns the table's columns.
func (t *Table) Schema() *snapshot.Schema { return t.Snapshot.Schema }

// Open plans the scan. In a transaction, it makes the commit depend on the rows that match.
func (t *Table) Open(r Read) (Rows, error) {
	t.request.Where, t.request.Limit = r.Where, r.Limit
	if t.request.Part != nil {
		t.request.Part = &Part{Count: 1, Table: t.request.Part.Table, Edits: t.request.Part.Edits} // A SELECT has no parts.
	}
	if err := t.bind(r.Fields); err != nil {
		return Rows{}, err
	}
	t.planner.opened, t.summarizes = t.Scan, t.planner.summarizes
	rows := Rows{t.Rows(), t.each}
	if t.planner.Dry {
		return rows, nil
	}
	return rows, t.planner.txn.WithTable(t.request.Table, func(tt *txn.TableTxn) error {
		t.addToReadSet(tt)
		return nil
	})
}
