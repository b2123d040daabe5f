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
		if !prunable(column) {
			continue
		}
		values := keySet(column.Categories)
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
			if unused[column.ID] != nil && column.Categories != nil {
				columns[i].Categories = except(column.Categories, unused[column.ID])
			}
		}
		definition := withSchema(at.Definition, snapshot.NewSchema(columns, at.Schema.Metadata))
		return snapshot.Edit{Operation: snapshot.Optimize, Definition: definition}, nil
	}}, nil
}

func prunable(column snapshot.Column) bool {
	t, ok := column.Field.Type.(*arrow.DictionaryType)
	return ok && !t.Ordered && column.Categories != nil
}

// withNewCategories leaves an uploaded column only the categories that the upload's base
// lacked, so that it does not bring back those that were pruned meanwhile.
func withNewCategories(written snapshot.Column, base *snapshot.Schema) snapshot.Column {
	if i, known := base.Index(written.ID); known && prunable(written) && prunable(base.Columns[i]) {
		written.Categories = except(written.Categories, keySet(base.Columns[i].Categories))
	}
	return written
}

func keySet(values arrow.Array) map[expr.Key]bool {
	keys := map[expr.Key]bool{}
	eachKey(values, func(_ int, key []byte) { keys[expr.Key(key)] = true })
	return keys
}

func except(values arrow.Array, unwanted map[expr.Key]bool) arrow.Array {
	kept := []int32{}
	eachKey(values, func(row int, key []byte) {
		if !unwanted[expr.Key(key)] {
			kept = append(kept, int32(row))
		}
	})
	return vec.Take(values, kept)
}

func eachKey(values arrow.Array, visit func(row int, key []byte)) {
	columns := []arrow.Array{values}
	var key []byte
	for row := range values.Len() {
		key = expr.AppendKey(key[:0], columns, row)
		visit(row, key)
	}
}
