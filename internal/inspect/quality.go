package inspect

import (
	"context"

	"flightd/internal/advice"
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

// QualityReport is the outcome of clustering_quality.
type QualityReport struct {
	layout.Report
	// Learned is set under CLUSTER BY AUTO.
	Learned *Learned `json:"learned,omitempty"`
}

// Quality scores the files, or the row groups, that the filter may match.
func (svc *Service) Quality(ctx context.Context, r LayoutRequest, grain Grain) (report QualityReport, _ error) {
	s, err := svc.Query.Scan(ctx, r.scan())
	if err != nil {
		return report, err
	}
	defer s.Close()
	columns, err := columnsOrKeys(s.Snapshot, r.Columns)
	if err != nil {
		return report, err
	}
	var boxes []*skip.Stats
	if grain == RowGroups {
		if boxes, err = svc.Scanner.GroupStats(ctx, s.Snapshot, s.Query.Filter); err != nil {
			return report, err
		}
	} else {
		judge := skip.NewJudge(s.Query.Filter)
		for file := range s.Snapshot.Files() {
			if judge.Verdict(file.Stats) != skip.None {
				boxes = append(boxes, file.Stats)
			}
		}
	}
	if report.Report = layout.Quality(s.Snapshot, columns, boxes); s.Snapshot.ClusterByAuto {
		report.Learned, err = svc.predict(ctx, s.Snapshot, func(*advice.Model) error { return nil })
	}
	return report, err
}

func columnsOrKeys(s *snapshot.Snapshot, names []column.Path) ([]column.Column, error) {
	if len(names) == 0 {
		return layout.Keys(s), nil
	}
	return s.Schema.FindLeaves(names)
}
