// Package advice predicts what a table's filters read under its present layout and under others. It chooses what
// CLUSTER BY AUTO learns from, says when laying files out again pays, and ranks plain keys.
package advice

import (
	"context"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/workload"
	"flightd/internal/workload/recorder"
	"flightd/layout"
	"flightd/layout/cost"
	"flightd/scan"
)

// Env is what advice reads a table with.
type Env struct {
	Scanner  *scan.Scanner
	Workload *recorder.Recorder
	Memory   *budget.Budget
}

// Learn returns what a summary's filters call for in a pinned table. It has no keys if they call for nothing.
// It reads a little of each file that the recorder has not sampled yet.
func (e Env) Learn(ctx context.Context, table *snapshot.Snapshot, summary *workload.Summary) (layout.Learning, error) {
	filters := summary.At(table.Schema.Fields(), table.Totals.LiveRows)
	if len(filters) == 0 {
		return layout.Learning{}, nil
	}
	ids, err := e.indexedIDs(ctx, table, summary)
	if err != nil {
		return layout.Learning{}, err
	}
	var served []int
	for i, f := range filters {
		if looksUp(f, ids) {
			served, filters[i].Terms = append(served, i), nil
		}
	}
	keys := cost.Keys(table.Definition, filters)
	if len(keys) == 0 {
		return layout.Learning{}, nil
	}
	// A partition column is never cut, but it decides which filters reach a partition.
	columns := append([]column.Leaf(nil), keys...)
	for _, field := range table.PartitionFields() {
		columns = append(columns, field.Column().Leaf)
	}
	scales := make([]cost.Scale, len(columns))
	for i, leaf := range columns {
		c, _ := column.Of(table.Schema.Fields(), leaf)
		sorted, err := e.Workload.Quantiles(ctx, table, c)
		if err != nil {
			return layout.Learning{}, err
		}
		scales[i] = cost.NewScale(sorted)
	}
	demand := cost.Expect(filters, columns, scales)
	for _, i := range served {
		demand.Filters[i].Terms = []cost.Term{{}} // With no range, it reads next to nothing under any layout.
	}
	return layout.Learning{Keys: keys, Demand: demand, FilterCount: summary.Count}, nil
}

// Load returns the model of a pinned table, with its sample, or nil if no layout would serve its filters.
// The caller closes it.
func (e Env) Load(ctx context.Context, table *snapshot.Snapshot, summary *workload.Summary) (*Model, error) {
	learning, err := e.Learn(ctx, table, summary)
	if err != nil || learning.Demand == nil || table.Totals.LiveRows == 0 {
		return nil, err
	}
	m, err := e.Model(ctx, table, learning)
	if err != nil {
		return nil, err
	}
	if err := m.Sample(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}
