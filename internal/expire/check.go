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

const (
	example = "ts < now() - INTERVAL 30 DAY"
	// maxEpochColumns bounds the work on a filter with many columns. Those past it are not tried as times.
	maxEpochColumns = 8
)

// epochs are the functions that spell a time as a number.
var epochs = []string{"epoch", "epoch_ms", "epoch_us", "epoch_ns"}

// check refuses a filter that does not bind, or that is a slip which would empty the table.
func check(d *snapshot.Definition) error {
	now := time.Now()
	filter, err := Filter(d, now)
	if err != nil {
		return err
	} else if len(filter.Fields()) == 0 {
		return errors.New("the filter tests no column, so it would delete every row or none; write one such as " + example)
	}
	for _, field := range filter.Fields() {
		if field.Type.ID() == arrow.NULL {
			return fmt.Errorf("column %q has no type yet; append a value to it first", field.Name)
		}
	}
	for _, row := range newRows(filter.Fields(), now.Add(-time.Second)) {
		if isReversed(d, now, row) {
			return errors.New("the filter would delete the newest rows; it names the rows to delete, not those to keep, as in " + example)
		}
	}
	return nil
}

// isReversed takes a row that was written just now. That may expire at once, as under expires_at < now(). But a
// comparison is the wrong way round if time would bring the row back, and a sign is if it had expired days before its date.
func isReversed(d *snapshot.Definition, now time.Time, row vec.Batch) bool {
	// Going back stops well short of 1970, so that a number in the wrong unit stays on one side of the clock.
	const yearsAhead, yearsBack = 100, 30
	is := func(want bool, years, days int) bool {
		spared, err := spares(d, now.AddDate(years, 0, days), row)
		return err == nil && spared == want
	}
	const expired, spared = false, true
	return is(expired, 0, 0) && (is(spared, yearsAhead, 0) || is(expired, 0, -2) && is(spared, -yearsBack, 0))
}

// newRows returns rows whose dates and timestamps are a moment, and whose other values are null. Any column of
// numbers may count the time since 1970, so there is also a row for each such column and unit.
func newRows(fields []column.Field, moment time.Time) []vec.Batch {
	row := func(counting int, epoch string) vec.Batch {
		b := vec.Batch{Rows: 1}
		for i, field := range fields {
			if i == counting {
				b.Columns = append(b.Columns, dated(field.Type, moment, epoch))
			} else {
				b.Columns = append(b.Columns, dated(field.Type, moment, ""))
			}
		}
		return b
	}
	rows := []vec.Batch{row(-1, "")}
	for i := range min(len(fields), maxEpochColumns) {
		for _, epoch := range epochs {
			rows = append(rows, row(i, epoch))
		}
	}
	return rows
}

// dated returns one value, in which each date and timestamp is a moment. So is each number that can hold it, if one
// of the epochs is given. All else is null.
func dated(t arrow.DataType, moment time.Time, epoch string) arrow.Array {
	tree := &syntax.Node{Kind: syntax.Call, Text: "now"}
	switch kind := value.KindOf(t); {
	case t.ID() == arrow.STRUCT:
		var members []arrow.ArrayData
		for _, member := range vec.Children(t) {
			members = append(members, dated(member.Type, moment, epoch).Data())
		}
		return vec.NewArray(vec.NewData(t, 1, nil, nil, members...))
	case kind.IsNumber() && epoch != "":
		tree = &syntax.Node{Kind: syntax.Call, Text: epoch, Args: []*syntax.Node{tree}}
	case kind.Family() != value.KindTimestamp:
		return vec.Nulls(t, 1)
	}
	u := expr.Unbound{Tree: tree, Now: moment}
	if compiled, err := u.Assignment(nil, column.Field{Type: t}); err == nil {
		if one, err := compiled.Eval(vec.Batch{Rows: 1}); err == nil {
			return one
		}
	}
	return vec.Nulls(t, 1)
}

// spares reports whether the filter is false for a row at some time, whatever stood in place of its nulls.
func spares(d *snapshot.Definition, clock time.Time, row vec.Batch) (bool, error) {
	u, err := expr.Parse(d.Properties.ExpireWhere, nil)
	if err != nil {
		return false, err
	}
	u.Now, u.Tree = clock, &syntax.Node{Kind: syntax.Not, Args: []*syntax.Node{u.Tree}}
	spared, err := u.Filter(d.Schema.Fields())
	if err != nil {
		return false, err
	}
	rows, err := spared.Select(vec.ColumnsOf(row), nil)
	return len(rows) > 0, err
}
