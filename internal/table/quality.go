package table

import (
	"cmp"
	"context"
	"encoding/json"

	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/layout"
	"flightd/skip"
)

// QualityRequest is the body of clustering_quality.
type QualityRequest struct {
	Table   string            `json:"table"`
	Columns Names             `json:"columns,omitempty"`
	Where   string            `json:"where,omitempty"`
	Params  []json.RawMessage `json:"params,omitempty"`
	Grain   string            `json:"grain,omitempty"`
}

// Quality scores the files, or the row groups, that the filter may match.
func (db *DB) Quality(ctx context.Context, r QualityRequest) (layout.Report, error) {
	const byFile, byRowGroup = 0, 1
	grain, err := fault.Lookup("grain", cmp.Or(r.Grain, "file"), []string{byFile: "file", byRowGroup: "row_group"})
	if err != nil {
		return layout.Report{}, err
	}
	s, err := db.Scan(ctx, ScanRequest{Table: r.Table, Where: r.Where, Params: r.Params})
	if err != nil {
		return layout.Report{}, err
	}
	defer s.Close()
	columns, err := columnsOrKeys(s.snapshot, r.Columns)
	if err != nil {
		return layout.Report{}, err
	}
	var boxes []*skip.Stats
	if grain == byRowGroup {
		if boxes, err = db.scanner.GroupStats(ctx, s.snapshot, s.query.Filter); err != nil {
			return layout.Report{}, err
		}
	} else {
		judge := skip.NewJudge(s.query.Filter)
		for file := range s.snapshot.Files() {
			if judge.Verdict(file.Stats) != skip.None {
				boxes = append(boxes, file.Stats)
			}
		}
	}
	return layout.Quality(s.snapshot, columns, boxes), nil
}

func columnsOrKeys(s *snapshot.Snapshot, names []string) ([]expr.Column, error) {
	if len(names) == 0 {
		return s.Keys(), nil
	}
	return findLeaves(s.Schema, names)
}
