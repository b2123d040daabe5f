package maintain

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/ingest"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/vec"
	"flightd/scan"
)

// pruneCategories returns the statement that drops the categories of no row from unordered
// dictionaries, where deleted values would otherwise live on. Ordered ones are part of the type.
// Should a concurrent write add such a row meanwhile, scans still present it.
func pruneCategories(ctx context.Context, tt *txn.TableTxn) (*txn.Statement, error) {
	view, err := tt.Existing()
	if err != nil {
		return nil, err
	}
	unused := map[int32]arrow.Array{}
	for _, c := range view.Schema.Columns {
		if !ingest.Prunable(c) {
			continue
		}
		values := vec.NewDifference(c.Categories.Data())
		err := tt.Txn.Scanner.Run(ctx, view.Files(), scan.Query{Fields: []column.Field{c.Plain()}}, func(b vec.Batch) error {
			values.Subtract(b.Columns[0].Data())
			return nil
		})
		if err != nil {
			return nil, err
		}
		if rows := values.Rows(); len(rows) > 0 {
			unused[c.ID] = vec.Take(c.Categories, rows)
		}
	}
	return &txn.Statement{Blind: true, Apply: func(_ context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
		if len(unused) == 0 {
			return snapshot.Edit{}, nil
		}
		columns := slices.Clone(at.Schema.Columns)
		for i, column := range columns {
			if unused[column.ID] != nil && ingest.Prunable(column) {
				columns[i].Categories = ingest.Except(column.Categories, unused[column.ID])
			}
		}
		definition := at.WithSchema(snapshot.NewSchema(columns, at.Schema.Metadata))
		return snapshot.Edit{Operation: snapshot.Optimize, Definition: definition}, nil
	}}, nil
}
