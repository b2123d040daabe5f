package ddl

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"flightd/internal/column"
	"flightd/internal/conform/cast"
	"flightd/internal/conform/evolve"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/scan"
)

// checkConversions refuses a schema that converts a column if a file holds a value that would
// change. Deleted rows count, as readers convert whole chunks. It passes over the files in
// checked, and adds the others to it.
func (svc *Service) checkConversions(ctx context.Context, at *snapshot.Snapshot, next *snapshot.Schema, checked map[snapshot.FileID]bool) error {
	converted := next.ConvertedSince(at.Schema)
	for _, to := range converted {
		i, _ := at.Schema.Index(to.ID)
		from := at.Schema.Fields()[i]
		var toScan []*snapshot.File
		for file := range at.Files() {
			if !checked[file.ID] && !evolve.BoundsFit(file.Stats, from, to) {
				whole := *file
				whole.Deleted = nil
				toScan = append(toScan, &whole)
			}
		}
		err := svc.Scanner.Run(ctx, slices.Values(toScan), scan.Query{Fields: []column.Field{from}}, func(b vec.Batch) error {
			_, err := cast.Widen(to.Arrange(b.Columns[0], from.Lineage), to.Type, to.Name)
			return err
		})
		if errors.Is(err, fault.ErrInvalid) {
			return fmt.Errorf("%w; choose a type that can, or update or delete such rows and then optimize with purge", err)
		} else if err != nil {
			return err
		}
	}
	if len(converted) > 0 {
		for file := range at.Files() {
			checked[file.ID] = true
		}
	}
	return nil
}
