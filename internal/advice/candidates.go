package advice

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"

	"flightd/internal/snapshot"
	"flightd/layout/order"
)

const (
	// maxColumns bounds the sets to try: six columns make 56.
	maxColumns = 6
	// extraKeyCost ranks a set with one more key lower, unless it saves more than the sample's noise.
	extraKeyCost = 1.02
)

// Candidate is a set of keys, with the share of the table's rows that the filters would read
// on average after OPTIMIZE FULL.
type Candidate struct {
	ClusterBy      []string `json:"cluster_by"`
	PredictedShare float64  `json:"predicted_share"`
}

// Candidates tries every set of up to four of the most useful columns as plain keys, and returns them best first.
func (m *Model) Candidates(ctx context.Context) (candidates []Candidate, _ error) {
	columns, plan := m.Columns(), m.fullPlan()
	for members := uint(1); members < 1<<min(len(columns), maxColumns); members++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if bits.OnesCount(members) > snapshot.MaxKeys {
			continue
		}
		var c Candidate
		trial := order.Trial{Demand: m.learning.Demand, Layout: m.table.Properties.Layout}
		for k, column := range columns {
			if members>>k&1 == 1 {
				trial.Keys, c.ClusterBy = append(trial.Keys, k), append(c.ClusterBy, column.Name)
			}
		}
		c.PredictedShare = m.predict(m.cells(plan, trial)).Share
		candidates = append(candidates, c)
	}
	cost := func(c Candidate) float64 { return c.PredictedShare * math.Pow(extraKeyCost, float64(len(c.ClusterBy))) }
	slices.SortStableFunc(candidates, func(a, b Candidate) int { return cmp.Compare(cost(a), cost(b)) })
	return candidates, nil
}
