package advice

import (
	"context"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/layout"
	"flightd/layout/cost"
	"flightd/layout/order"
	"flightd/skip"
)

const (
	// maxGroups bounds the row groups that a model goes by. In a larger table, each stands for its neighbours.
	maxGroups = 1 << 14
	// A cell takes cellBytes, and sideBytes for each column.
	cellBytes, sideBytes = 112, 24
)

// Model predicts what a table's filters read. Its present layout is known from the row groups' statistics, and others
// are tried on a sample.
type Model struct {
	env      Env
	table    *snapshot.Snapshot
	learning layout.Learning
	memory   *budget.Reservation
	// present holds the row groups of each file.
	present      map[snapshot.FileID][]cell
	presentBytes int64

	// sample has the Demand's columns. sampled has its rows from each file, and sampledFrom the file of each row.
	sample      vec.Batch
	sampled     map[snapshot.FileID][]int32
	sampledFrom []snapshot.FileID
}

// A cell is some rows that filters read as often as they do a box.
type cell struct {
	box  cost.Box
	rows float64
	// sampled has its rows of the sample, if it is predicted.
	sampled []int32
}

// Prediction is the share of a table's rows that filters read.
type Prediction struct {
	// Share is the weighted mean of ByFilter, which follows the order of Summary.At.
	Share    float64
	ByFilter []float64
}

// Model reads the footers of a pinned table that has rows. Until Sample, it knows only the present layout. The caller closes it.
func (e Env) Model(ctx context.Context, table *snapshot.Snapshot, learning layout.Learning) (*Model, error) {
	m := &Model{env: e, table: table, learning: learning, present: map[snapshot.FileID][]cell{}}
	stride, group := int(table.Totals.Groups/maxGroups)+1, 0
	err := e.Scanner.EachGroup(ctx, table, nil, func(file *snapshot.File, stats *skip.Stats) {
		cells := m.present[file.ID]
		if group++; len(cells) == 0 || group%stride == 0 {
			cells = append(cells, cell{box: learning.Demand.BoxOf(stats)})
			m.presentBytes += cellBytes + sideBytes*int64(len(learning.Demand.Columns))
		}
		cells[len(cells)-1].rows += float64(stats.Rows) * float64(file.LiveRows()) / float64(file.Rows)
		m.present[file.ID] = cells
	})
	if err != nil {
		return nil, err
	}
	m.memory = e.Memory.Spillable.Reserve(ctx, budget.Spillable)
	m.memory.Adjust(m.presentBytes)
	return m, nil
}

// Close frees the sample's memory.
func (m *Model) Close() { m.memory.Release() }

// Columns returns those that the learned tree would cut on, the most useful first.
func (m *Model) Columns() []column.Column { return layout.KeysOf(m.table, m.learning.Keys) }

// Present predicts the reads of the table as it is.
func (m *Model) Present() Prediction { return m.After(layout.Plan{}) }

// Clustered is Present's Share without the reads of unclustered files, which come and go.
func (m *Model) Clustered() float64 {
	var cells []cell
	for f := range m.table.Files() {
		if f.Cluster != nil {
			cells = append(cells, m.present[f.ID]...)
		}
	}
	return m.predict(cells).Share
}

// Fit predicts the reads after OPTIMIZE FULL under CLUSTER BY AUTO.
func (m *Model) Fit() Prediction { return m.After(m.fullPlan()) }

// After predicts the reads after a plan of the learned layout.
func (m *Model) After(plan layout.Plan) Prediction { return m.predict(m.cells(plan, m.learnedTrial())) }

// fullPlan plans OPTIMIZE FULL as if the table were under CLUSTER BY AUTO.
func (m *Model) fullPlan() layout.Plan {
	table, definition := *m.table, *m.table.Definition
	table.Definition, definition.ClusterByAuto = &definition, true
	return layout.Pick(&table, layout.Request{Full: true, Properties: table.Properties, Learning: m.learning})
}

func (m *Model) learnedTrial() order.Trial {
	trial := order.Trial{Demand: m.learning.Demand, Layout: snapshot.Learned}
	for k := range trial.Demand.Columns {
		trial.Keys = append(trial.Keys, k)
	}
	return trial
}

// cells returns the table's row groups after a plan whose bins are laid out as in the trial.
func (m *Model) cells(plan layout.Plan, trial order.Trial) (cells []cell) {
	replaced := map[snapshot.FileID]bool{}
	for _, bin := range plan.Bins {
		if bin.Cluster == nil {
			continue
		}
		var rows []int32
		var stats []*skip.Stats
		for _, f := range bin.Files {
			rows, stats, replaced[f.ID] = append(rows, m.sampled[f.ID]...), append(stats, f.Stats), true
		}
		for _, c := range trial.Cells(m.sample.Take(rows), trial.Demand.BoxOf(skip.Merge(stats)), bin.Groups()) {
			share := float64(max(len(c.Rows), 1)) / float64(max(len(rows), 1))
			for i, row := range c.Rows {
				c.Rows[i] = rows[row]
			}
			cells = append(cells, cell{c.Box, share * float64(bin.Rows()), c.Rows})
		}
	}
	for f := range m.table.Files() {
		if !replaced[f.ID] {
			cells = append(cells, m.present[f.ID]...)
		}
	}
	return cells
}

func (m *Model) predict(cells []cell) (p Prediction) {
	for _, filter := range m.learning.Demand.Filters {
		var rows float64
		for _, c := range cells {
			rows += c.rows * filter.Chance(c.box)
		}
		share := rows / float64(m.table.Totals.LiveRows)
		p.Share, p.ByFilter = p.Share+filter.Weight*share, append(p.ByFilter, share)
	}
	return p
}
