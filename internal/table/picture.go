package table

import (
	"context"
	"encoding/json"
	"fmt"

	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/picture"
	"flightd/skip"
)

// PictureRequest is the body of layout_picture.
type PictureRequest struct {
	Table   string            `json:"table"`
	Columns Names             `json:"columns,omitempty"`
	Where   string            `json:"where,omitempty"`
	Params  []json.RawMessage `json:"params,omitempty"`
}

// Picture is the outcome of layout_picture.
type Picture struct {
	SVG string `json:"svg"`
}

// Picture draws the files' boxes.
func (db *DB) Picture(ctx context.Context, r PictureRequest) (Picture, error) {
	s, err := db.Scan(ctx, ScanRequest{Table: r.Table, Where: r.Where, Params: r.Params})
	if err != nil {
		return Picture{}, err
	}
	defer s.Close()
	columns, err := columnsOrKeys(s.snapshot, r.Columns)
	if err != nil {
		return Picture{}, err
	}
	if len(columns) == 0 || len(columns) > 2 && len(r.Columns) > 0 {
		return Picture{}, fault.Invalid(`a picture shows one or two columns, by default the first clustering keys; name them in "columns"`)
	}
	for _, column := range columns {
		if !expr.Orderable(column.Type) {
			return Picture{}, fault.Invalid("column %q cannot be drawn: its type, %s, has no order", column.Name, column.Type)
		}
	}
	var files []*skip.Stats
	for file := range s.snapshot.Files() {
		files = append(files, file.Stats)
	}
	title := fmt.Sprintf("%s, version %d", s.snapshot.Name, s.Version())
	svg, err := picture.Draw(title, columns[:min(len(columns), 2)], files, s.query.Filter)
	return Picture{svg}, err
}
