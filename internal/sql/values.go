package sql

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/value"
	"flightd/internal/vec"
)

const (
	// rowsPerBatch bounds the one-row arrays that a long VALUES holds at once.
	rowsPerBatch = 1024
	// maxAddedBytes bounds what the constants of a VALUES add to a batch of parameters.
	maxAddedBytes = 512 << 10
)

// values returns the rows of a VALUES: once, or once for each row of parameters.
func (c *call) values(rows [][]*expression, given, fixed []target) (vec.Stream, error) {
	whole := make([][]*expression, len(rows))
	for i, row := range rows {
		if err := c.checkWidth(row[0].from, len(row), given); err != nil {
			return vec.Stream{}, err
		}
		whole[i] = slices.Clip(row)
		for _, t := range fixed {
			whole[i] = append(whole[i], t.fixed)
		}
	}
	targets := slices.Concat(given, fixed)
	if c.Rows != nil {
		return c.valuesOfParameters(whole, targets)
	}
	schema := plainSchema(targets)
	return vec.Stream{Schema: schema, Each: func(yield func(arrow.RecordBatch) error) error {
		return evaluateRows(whole, schema, rowsPerBatch, yield, func(e *expression, column int) (arrow.Array, error) {
			return c.evaluate(e, targets[column].Field)
		})
	}}, nil
}

// evaluateRows yields a batch for each run of so many rows. A cell may give several values.
func evaluateRows(rows [][]*expression, schema *arrow.Schema, run int, yield func(arrow.RecordBatch) error,
	evaluate func(e *expression, column int) (arrow.Array, error),
) (err error) {
	for chunk := range slices.Chunk(rows, run) {
		columns := make([]arrow.Array, schema.NumFields())
		for column := range columns {
			cells := make([]arrow.Array, len(chunk))
			for i, row := range chunk {
				if cells[i], err = evaluate(row[column], column); err != nil {
					return err
				}
			}
			columns[column] = vec.Concat(cells)
		}
		if err := yield(array.NewRecordBatch(schema, columns, int64(columns[0].Len()))); err != nil {
			return err
		}
	}
	return nil
}

// valuesOfParameters treats each ? as a column, so a whole batch of parameters is converted at
// once, and not at all where it has the table's types.
func (c *call) valuesOfParameters(rows [][]*expression, targets []target) (vec.Stream, error) {
	// Lists, maps and structs convert as uploads do, which refuse to round their members.
	opaque := map[int]arrow.DataType{}
	for _, row := range rows {
		for column, e := range row {
			if t := targets[column].Type; e.Kind == syntax.Param && !value.Orderable(t) {
				opaque[e.firstParam] = t
			}
		}
	}
	parameters, err := c.parameterRows(opaque)
	if err != nil {
		return vec.Stream{}, err
	}
	bound := map[*expression]*expr.Compiled{}
	for _, row := range rows {
		for col, e := range row {
			var fields []column.Field
			tree := e.Map(func(n *syntax.Node) {
				if n.Kind != syntax.Param {
					return
				}
				index := n.Index
				fields = append(fields, column.Field{ID: int32(index), Name: parameterName(index), Type: inUTC(parameters.Schema.Field(index).Type, targets[col].Type)})
				n.Kind, n.Path = syntax.Name, []syntax.Identifier{{Text: parameterName(index)}}
			})
			if bound[e], err = c.withParams(tree).Assignment(fields, targets[col].Field); err != nil {
				return vec.Stream{}, err
			}
		}
	}
	schema := plainSchema(targets)
	return vec.Stream{Schema: schema, Each: func(yield func(arrow.RecordBatch) error) error {
		return parameters.Each(func(batch arrow.RecordBatch) error {
			// Each row of parameters repeats the statement's constants.
			all := vec.Batch{Rows: int(batch.NumRows()), Columns: batch.Columns()}
			for part := range all.Split(max(1, 8*maxAddedBytes/len(c.text)), math.MaxInt64) {
				if err := evaluateRows(rows, schema, max(1, rowsPerBatch/part.Rows), yield, func(e *expression, _ int) (arrow.Array, error) {
					inputs := vec.Batch{Rows: part.Rows}
					for _, field := range bound[e].Fields() {
						inputs.Columns = append(inputs.Columns, part.Columns[field.ID])
					}
					return bound[e].Eval(inputs)
				}); err != nil {
					return err
				}
			}
			return nil
		})
	}}, nil
}

// inUTC makes a parameter with a zone mean what it does in a WHERE: a literal with an offset.
// For a date it keeps its zone, since such a literal gives the day that it spells.
func inUTC(t, target arrow.DataType) arrow.DataType {
	if t, ok := t.(*arrow.TimestampType); ok && t.TimeZone != "" && (target == nil || value.KindOf(target) != value.KindDate) {
		return &arrow.TimestampType{Unit: t.Unit, TimeZone: "UTC"}
	}
	return t
}
