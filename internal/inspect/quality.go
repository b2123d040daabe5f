package inspect

import (
	"context"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/query"
	"flightd/internal/snapshot"
	"flightd/layout"
	"flightd/skip"
)

// LayoutRequest picks what a report on a table's layout shows.
type LayoutRequest struct {
	Table string
	// Columns is empty for the clustering keys.
	Columns []column.Path
	Where   *expr.Unbound
}

func (r LayoutRequest) scan() query.Request {
	return query.Request{At: query.At{Table: r.Table}, Where: r.Where}
}

// Grain is the unit that a quality report scores.
type Grain int

// The grains.
const (
	Files Grain = iota
	RowGroups
)

// Quality scores the files, or the row groups, that the filter may match.
func (svc *Service) Quality(ctx context.Context, r LayoutRequest, grain Grain) (layout.Report, error) {
	s, err := svc.Query.Scan(ctx, r.scan())
	if err != nil {
		return layout.Report{}, err
	}
	defer s.Close()
	columns, err := columnsOrKeys(s.Snapshot, r.Columns)
	if err != nil {
		return layout.Report{}, err
	}
	var boxes []*skip.Stats
	if grain == RowGroups {
		if boxes, err = svc.Scanner.GroupStats(ctx, s.Snapshot, s.Query.Filter); err != nil {
			return layout.Report{}, err
		}
	} else {
		judge := skip.NewJudge(s.Query.Filter)
		for file := range s.Snapshot.Files() {
			if judge.Verdict(file.Stats) != skip.None {
				boxes = append(boxes, file.Stats)
			}
		}
	}
	return layout.Quality(s.Snapshot, columns, boxes), nil
}

func columnsOrKeys(s *snapshot.Snapshot, names []column.Path) ([]column.Column, error) {
	if len(names) == 0 {
		return s.Keys(), nil
	}
	return s.Schema.FindLeaves(names)
}
