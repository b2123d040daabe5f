package sql

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/column"
	"flightd/internal/conform"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/txn"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// withParams returns a tree of the statement with the values that it needs.
func (c *call) withParams(tree *syntax.Node) *expr.Unbound { return c.planner.Unbound(tree) }

// encodedParams returns the parameters as a ticket carries them.
func (c *call) encodedParams() []json.RawMessage {
	texts := make([]json.RawMessage, len(c.params))
	for i, param := range c.params {
		texts[i], _ = param.MarshalJSON() // Every parameter encodes.
	}
	return texts
}

// canEvaluate reports whether an expression's parameters and subqueries have their values.
func (c *call) canEvaluate(e *expression) bool {
	return !c.preparing || e.Count(syntax.Param)+e.Count(syntax.Subquery) == 0
}

// evaluate returns one row with the value of an expression that names no column, converted as
// the new value of target.
func (c *call) evaluate(e *expression, target column.Field) (arrow.Array, error) {
	constant, err := c.withParams(e.Node).Assignment(nil, target)
	if err != nil {
		return nil, err
	}
	return constant.Eval(vec.Batch{Rows: 1})
}

func (c *call) notNull(e *expression, as arrow.DataType) (arrow.Array, error) {
	one, err := c.evaluate(e, column.Field{Type: as})
	if err == nil && one.IsNull(0) {
		err = c.errorAt(e.from, errors.New("this value must not be NULL"))
	}
	return one, err
}

// count evaluates a whole number. A cast alone would take TRUE for 1 and round 1.5.
func (c *call) count(e *expression) (*int64, error) {
	if one, err := c.evaluate(e, column.Field{}); err == nil && one.DataType().ID() == arrow.BOOL {
		return nil, c.errorAt(e.from, errors.New("expected a whole number, not a boolean"))
	}
	one, err := c.notNull(e, arrow.PrimitiveTypes.Float64)
	if err != nil {
		return nil, err
	}
	if x := one.(*array.Float64).Value(0); x < 0 || x != math.Trunc(x) {
		return nil, c.errorAt(e.from, fmt.Errorf("expected a whole number that is not negative, not %v", x))
	}
	if one, err = c.notNull(e, arrow.PrimitiveTypes.Int64); err != nil {
		return nil, err
	}
	return new(one.(*array.Int64).Value(0)), nil
}

func (c *call) timestamp(e *expression) (*time.Time, error) {
	one, err := c.notNull(e, e.want)
	if err != nil {
		return nil, err
	}
	return new(one.(*array.Timestamp).Value(0).ToTime(arrow.Nanosecond)), nil
}

func parameterName(index int) string { return fmt.Sprintf("parameter %d", index+1) }

// parameterRows returns the rows of parameters, checked and in plain types: their own, or those
// given by index.
func (c *call) parameterRows(types map[int]arrow.DataType) (vec.Stream, error) {
	sent, plain := c.Rows.Schema.Fields(), make([]arrow.Field, c.placeholders)
	for i := range sent {
		sent[i].Name = "parameter"
		plain[i] = arrow.Field{Name: parameterName(i), Type: cmp.Or(types[i], vec.PlainOf(sent[i])), Nullable: true}
	}
	return conform.Retype(conform.WithFields(*c.Rows, sent), plain)
}

// runEachRow runs the statement for each row of parameters. Several run in the request's
// transaction, or else in one of their own. If one fails after another has run, that transaction
// is rolled back, so that no part of the batch can be committed.
func (c *call) runEachRow() (_ any, err error) {
	rows, err := c.parameterRows(nil)
	if err != nil {
		return nil, err
	}
	c.Rows = nil
	total := txn.Outcome{Rows: new(int64)}
	seen, own, begun := 0, c.Transaction == "", false
	defer func() {
		if err != nil && (begun || own && c.Transaction != "") {
			_, _ = c.db.Txns.Rollback(context.WithoutCancel(c.ctx), txn.EndRequest{Transaction: c.Transaction}) // It may have ended.
			if !own {
				err = fmt.Errorf("%w; earlier rows of parameters had run, so the whole transaction is undone: roll back, and start it again", err)
			}
		}
	}()
	// Each row runs when the next arrives, since only then is it known to be one of several.
	err = eachRow(rows, func(params []value.Param) error {
		if seen++; seen > 1 {
			if !c.writes() || !c.form.CountsRows() {
				return fault.Invalid("this statement takes one row of parameters; to match many values, pass a list to IN (?)")
			}
			if c.Transaction == "" {
				if c.Transaction, err = c.db.Txns.Begin(c.ctx); err != nil {
					return err
				}
			}
			outcome, err := c.runCommand()
			if err != nil {
				return err
			}
			total, begun = outcome.(txn.Outcome).Plus(total), true
		}
		c.params = params
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case seen == 0 && c.form.CountsRows():
		return total, nil
	case seen == 0:
		return nil, c.wrongParameterCount(0)
	}
	outcome, err := c.runCommand()
	if err != nil || seen == 1 {
		return outcome, err
	}
	last := outcome.(txn.Outcome).Plus(total)
	if own {
		var ended txn.Ended
		ended, err = c.db.Txns.Commit(c.ctx, txn.EndRequest{Transaction: c.Transaction})
		for _, version := range ended.Versions { // There is one at most.
			last.Version = version
		}
	}
	return last, err
}

func eachRow(rows vec.Stream, use func([]value.Param) error) error {
	return rows.Each(func(batch arrow.RecordBatch) (err error) {
		for row := range int(batch.NumRows()) {
			params := make([]value.Param, batch.NumCols())
			for i, a := range batch.Columns() {
				if params[i], err = value.ParamAt(a, row); err != nil {
					return fault.Invalid("%s: %w", parameterName(i), err)
				}
			}
			if err := use(params); err != nil {
				return err
			}
		}
		return nil
	})
}
