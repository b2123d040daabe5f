package expire

import (
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
)

const example = "ts < now() - INTERVAL 30 DAY"

// check refuses a filter that does not bind, or that is a slip which would empty the table.
func check(d *snapshot.Definition) error {
	now := time.Now()
	filter, err := Filter(d, now)
	if err != nil {
		return err
	} else if len(filter.Fields()) == 0 {
		return errors.New("the filter tests no column, so it would delete every row or none; write one such as " + example)
	}
	row := vec.Batch{Rows: 1}
	for _, field := range filter.Fields() {
		if field.Type.ID() == arrow.NULL {
			return fmt.Errorf("column %q has no type yet; append a value to it first", field.Name)
		}
		row.Columns = append(row.Columns, dated(field.Type, now.Add(-time.Second)))
	}
	// A new row may expire at once, as under expires_at < now(). But a comparison is the wrong way round if time
	// would bring the row back, and a sign is if the row had expired days before its date.
	const century = 100
	expired := func(years, days int) bool { return mayMatch(d, now.AddDate(years, 0, days), row) }
	if expired(0, 0) && (!expired(century, 0) || expired(0, -2) && !expired(-century, 0)) {
		return errors.New("the filter would delete the newest rows; it names the rows to delete, not those to keep, as in " + example)
	}
	return nil
}

// dated returns one value, in which each date and timestamp is a moment and all else is null.
func dated(t arrow.DataType, moment time.Time) arrow.Array {
	if t.ID() == arrow.STRUCT {
		var members []arrow.ArrayData
		for _, member := range vec.Children(t) {
			members = append(members, dated(member.Type, moment).Data())
		}
		return vec.NewArray(vec.NewData(t, 1, nil, nil, members...))
	} else if value.KindOf(t).Family() == value.KindTimestamp {
		now := expr.Unbound{Tree: &syntax.Node{Kind: syntax.Call, Text: "now"}, Now: moment}
		if compiled, err := now.Assignment(nil, column.Field{Type: t}); err == nil {
			if one, err := compiled.Eval(vec.Batch{Rows: 1}); err == nil {
				return one
			}
		}
	}
	return vec.Nulls(t, 1)
}

// mayMatch reports whether the filter could match a row at some time, whatever stood in place of its nulls.
func mayMatch(d *snapshot.Definition, clock time.Time, row vec.Batch) bool {
	u, err := expr.Parse(d.Properties.ExpireWhere, nil)
	if err != nil {
		return false
	}
	u.Now, u.Tree = clock, &syntax.Node{Kind: syntax.Not, Args: []*syntax.Node{u.Tree}}
	spared, err := u.Filter(d.Schema.Fields())
	if err != nil {
		return false
	}
	rows, err := spared.Select(vec.ColumnsOf(row), nil)
	return err == nil && len(rows) == 0
}
