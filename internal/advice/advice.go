// Package advice ranks sets of clustering keys by trying them on a sample. It does no I/O.
package advice

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/bits"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/layout"
	"flightd/layout/order"
	"flightd/skip"
)

const (
	// maxColumns bounds the sets to try: six columns make 56.
	maxColumns = 6
	// cellRows is how many sampled rows stand for a row group. With fewer, their box would be
	// much smaller than the group's.
	cellRows      = 96
	maxSampleRows = 1 << 19
	// extraKeyCost ranks a set with one more key lower, unless it saves more than the sample's noise.
	extraKeyCost = 1.02
)

// Candidate is a set of keys, with the share of the table's rows that the filters would read
// on average after OPTIMIZE FULL.
type Candidate struct {
	ClusterBy      []string `json:"cluster_by"`
	PredictedShare float64  `json:"predicted_share"`
}

// Trial is the filters of a table, and the columns that might serve them.
type Trial struct {
	table   *snapshot.Snapshot
	filters []*predicate.Filter
	columns []column.Column
	// Fields holds the columns that the sample must have: the partition columns, then all that
	// the filters skip on, since a column that is no key still skips if it is correlated with one.
	Fields []column.Field
}

// NewTrial picks the columns that the filters skip on most often.
func NewTrial(table *snapshot.Snapshot, filters []*predicate.Filter) *Trial {
	uses := map[column.Leaf]int{}
	for _, filter := range filters {
		countLeaves(filter.Condition(), uses)
	}
	t := &Trial{table: table, filters: filters, Fields: table.PartitionFields()}
	for _, leaf := range slices.SortedFunc(maps.Keys(uses), func(a, b column.Leaf) int {
		return cmp.Or(cmp.Compare(uses[b], uses[a]), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Node, b.Node))
	}) {
		column, _ := column.Of(table.Schema.Fields(), leaf)
		if len(t.columns) < maxColumns && value.Orderable(column.Type) && !slices.Contains(table.PartitionBy, leaf.Column) {
			t.columns = append(t.columns, column)
		}
		if t.position(leaf) < 0 {
			at, _ := table.Schema.Index(leaf.Column)
			t.Fields = append(t.Fields, table.Schema.Fields()[at])
		}
	}
	return t
}

func countLeaves(c *predicate.Condition, uses map[column.Leaf]int) {
	if c.Op == predicate.Within {
		uses[c.Leaf]++
	}
	for _, term := range c.Terms {
		countLeaves(term, uses)
	}
}

func (t *Trial) position(leaf column.Leaf) int {
	return slices.IndexFunc(t.Fields, func(f column.Field) bool { return f.ID == leaf.Column })
}

func (t *Trial) groups() int64 {
	rows := t.table.Totals.LiveRows
	return max(1, rows/int64(layout.GroupRows(rows)))
}

// SampleRows returns how many rows the sample should have, if any.
func (t *Trial) SampleRows() int64 {
	if len(t.columns) == 0 {
		return 0
	}
	return min(max(t.groups()*cellRows, maxSampleRows/8), maxSampleRows, t.table.Totals.LiveRows)
}

// Rank tries every set of up to four columns on an even sample, and returns them best first.
func (t *Trial) Rank(ctx context.Context, sample vec.Batch) ([]Candidate, error) {
	var sets [][]column.Column
	for members := 1; members < 1<<len(t.columns); members++ {
		if bits.OnesCount(uint(members)) <= snapshot.MaxKeys {
			var keys []column.Column
			for i, column := range t.columns {
				if members>>i&1 == 1 {
					keys = append(keys, column)
				}
			}
			sets = append(sets, keys)
		}
	}
	partitions, candidates := t.partitions(sample), make([]Candidate, len(sets))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, keys := range sets {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			if err = ctx.Err(); err == nil {
				candidates[i] = t.try(keys, partitions, sample.Rows)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	cost := func(c Candidate) float64 { return c.PredictedShare * math.Pow(extraKeyCost, float64(len(c.ClusterBy))) }
	slices.SortStableFunc(candidates, func(a, b Candidate) int { return cmp.Compare(cost(a), cost(b)) })
	return candidates, nil
}

func (t *Trial) partitions(sample vec.Batch) (partitions []vec.Batch) {
	rows := map[value.Key][]int32{}
	var key []byte
	for row := range sample.Rows {
		key = value.AppendKey(key[:0], sample.Columns[:len(t.table.PartitionBy)], row)
		rows[value.Key(key)] = append(rows[value.Key(key)], int32(row))
	}
	for _, own := range rows {
		partitions = append(partitions, sample.Take(own))
	}
	return partitions
}

// try lays the sample out by these keys, and counts the rows that the filters cannot skip.
func (t *Trial) try(keys []column.Column, partitions []vec.Batch, sampleRows int) (c Candidate) {
	cells := min(t.groups(), int64(max(1, sampleRows/(cellRows/4))))
	var boxes []*skip.Stats
	for _, partition := range partitions {
		values := make([]arrow.Array, len(keys))
		for i, key := range keys {
			values[i] = vec.Child(partition.Columns[t.position(key.Leaf)], key.Path)
		}
		for _, rows := range order.Cells(t.table.Properties.Layout, values, int(cells)*partition.Rows/sampleRows) {
			boxes = append(boxes, skip.Collect(t.Fields, partition.Take(rows)))
		}
	}
	for _, filter := range t.filters {
		judge := skip.NewJudge(filter)
		for _, box := range boxes {
			if judge.Verdict(box) != skip.None {
				c.PredictedShare += float64(box.Rows)
			}
		}
	}
	c.PredictedShare /= float64(sampleRows) * float64(len(t.filters))
	for _, key := range keys {
		c.ClusterBy = append(c.ClusterBy, key.Name)
	}
	return c
}
