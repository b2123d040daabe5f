package inspect

import (
	"context"
	"fmt"

	"flightd/internal/fault"
	"flightd/internal/picture"
	"flightd/internal/value"
	"flightd/layout"
	"flightd/skip"
)

// Picture draws the files' boxes, as SVG.
func (svc *Service) Picture(ctx context.Context, r LayoutRequest) (string, error) {
	s, err := svc.Query.Scan(ctx, r.scan())
	if err != nil {
		return "", err
	}
	defer s.Close()
	columns, err := columnsOrKeys(s.Snapshot, r.Columns)
	if err != nil {
		return "", err
	}
	if len(columns) == 0 || len(columns) > 2 && len(r.Columns) > 0 {
		return "", fault.Invalid(`a picture shows one or two columns, by default the first clustering keys; name them in "columns"`)
	}
	for _, column := range columns {
		if !value.Orderable(column.Type) {
			return "", fault.Invalid("column %q cannot be drawn: its type, %s, has no order", column.Name, column.Type)
		}
	}
	var files []*skip.Stats
	for file := range s.Snapshot.Files() {
		files = append(files, file.Stats)
	}
	title := fmt.Sprintf("%s, version %d", s.Snapshot.Name, s.Version())
	return picture.Draw(title, svc.learned(s.Snapshot).notes(layout.Keys(s.Snapshot)), columns[:min(len(columns), 2)], files, s.Query.Filter)
}
