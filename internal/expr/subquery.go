package expr

import (
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/term"
)

// subqueryRow returns the only row of a subquery as constants, or NULLs if it has none.
func (b *binder) subqueryRow(n *syntax.Node) ([]term.Term, error) {
	at, batch := b.positionOf(n), b.Subqueries[n.Index]
	if batch.Rows > 1 {
		return nil, at.Invalid("a subquery that stands for a value gave more than one row; add LIMIT 1, or use IN")
	}
	row := make([]term.Term, len(batch.Columns))
	for i, a := range batch.Columns {
		if row[i] = term.Null(a.DataType(), at); batch.Rows == 1 {
			row[i] = term.Cell(a, at)
		}
	}
	return row, nil
}

func (b *binder) scalarSubquery(n *syntax.Node, at syntax.Position) (term.Term, error) {
	row, err := b.subqueryRow(n)
	if err != nil {
		return term.Term{}, err
	} else if len(row) != 1 {
		return term.Term{}, at.Invalid("a subquery that stands for a value must have one column, not %d", len(row))
	}
	return row[0], nil
}

// inSubquery binds x IN (SELECT …) and (a, b) IN (SELECT …).
func (b *binder) inSubquery(n *syntax.Node, at syntax.Position) (term.Term, error) {
	nodes, batch, before := n.Args[:1], b.Subqueries[n.Args[1].Index], b.steps
	if nodes[0].Kind == syntax.Row {
		nodes = nodes[0].Args
	}
	parts, err := b.bindAll(nodes, b.bind)
	if err != nil {
		return term.Term{}, err
	} else if len(parts) != len(batch.Columns) {
		return term.Term{}, at.Invalid("the subquery must have a column for each value before IN: %d, not %d", len(parts), len(batch.Columns))
	} else if err := term.CheckRowWidth(parts, at); err != nil {
		return term.Term{}, err
	} else if err := b.addSteps(1+b.steps-before, n); err != nil {
		return term.Term{}, err
	}
	return term.InRows(parts, batch, at)
}
