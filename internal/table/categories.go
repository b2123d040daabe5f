package table

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/scan"
)

// pruneCategories returns the step that drops the categories of no row from unordered
// dictionaries, where deleted values would otherwise live on. Ordered ones are part of the type.
// Should a rival add such a row meanwhile, scans still present it.
func pruneCategories(ctx context.Context, d *draft) (*step, error) {
	view, err := d.existing()
	if err != nil {
		return nil, err
	}
	unused := map[int32]map[expr.Key]bool{}
	for _, column := range view.Schema.Columns {
		if t, ok := column.Field.Type.(*arrow.DictionaryType); !ok || t.Ordered || column.Categories == nil {
			continue
		}
		values := map[expr.Key]bool{}
		eachKey(column.Categories, func(_ int, key []byte) { values[expr.Key(key)] = true })
		err := d.job.db.scanner.Run(ctx, view.Files(), scan.Query{Fields: []expr.Field{column.Plain()}}, func(b vec.Batch) error {
			eachKey(b.Columns[0], func(_ int, key []byte) { delete(values, expr.Key(key)) })
			return nil
		})
		if err != nil {
			return nil, err
		}
		if len(values) > 0 {
			unused[column.ID] = values
		}
	}
	return &step{blind: true, apply: func(_ context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
		if len(unused) == 0 {
			return snapshot.Edit{}, nil
		}
		columns := slices.Clone(at.Schema.Columns)
		for i, column := range columns {
			if unused[column.ID] == nil || column.Categories == nil {
				continue
			}
			kept := []int32{}
			eachKey(column.Categories, func(row int, key []byte) {
				if !unused[column.ID][expr.Key(key)] {
					kept = append(kept, int32(row))
				}
			})
			columns[i].Categories = vec.Take(column.Categories, kept)
		}
		definition := withSchema(at.Definition, snapshot.NewSchema(columns, at.Schema.Metadata))
		return snapshot.Edit{Operation: snapshot.Optimize, Definition: definition}, nil
	}}, nil
}

func eachKey(values arrow.Array, visit func(row int, key []byte)) {
	columns := []arrow.Array{values}
	var key []byte
	for row := range values.Len() {
		key = expr.AppendKey(key[:0], columns, row)
		visit(row, key)
	}
}
