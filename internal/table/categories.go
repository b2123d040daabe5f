package table

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform"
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
	unused := map[int32]arrow.Array{}
	for _, column := range view.Schema.Columns {
		if !prunable(column) {
			continue
		}
		values := conform.NewDifference(column.Categories.Data())
		err := d.job.db.scanner.Run(ctx, view.Files(), scan.Query{Fields: []expr.Field{column.Plain()}}, func(b vec.Batch) error {
			values.Subtract(b.Columns[0].Data())
			return nil
		})
		if err != nil {
			return nil, err
		}
		if rows := values.Rows(); len(rows) > 0 {
			unused[column.ID] = vec.Take(column.Categories, rows)
		}
	}
	return &step{blind: true, apply: func(_ context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
		if len(unused) == 0 {
			return snapshot.Edit{}, nil
		}
		columns := slices.Clone(at.Schema.Columns)
		for i, column := range columns {
			if unused[column.ID] != nil && prunable(column) {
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
		written.Categories = except(written.Categories, base.Columns[i].Categories)
	}
	return written
}

// except returns the categories that are not among some values, whose column may have been widened since.
func except(categories, unwanted arrow.Array) arrow.Array {
	unwanted, err := conform.Widen(unwanted, expr.Field{Type: categories.DataType()})
	if err != nil {
		return categories
	}
	return vec.Take(categories, conform.NewDifference(categories.Data()).Subtract(unwanted.Data()).Rows())
}
