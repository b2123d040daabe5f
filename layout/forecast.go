package layout

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/skip"
)

// A forecast estimates the depths that a full rebuild would give, from statistics alone.
type forecast struct {
	keys   []column.Leaf
	fields []column.Field
	// cells is the number of boxes that the rebuild would make.
	cells float64
	// partitions has the statistics of each partition, and cubes is the mean number of cubes in one.
	partitions []*skip.Stats
	cubes      float64
	// model has the files of the largest run under the present keys, if they are enough to show how
	// the keys are correlated.
	model []*skip.Stats
	// rebuilt is set where the table is as a rebuild would leave it. model then has the boxes.
	rebuilt bool
}

func newForecast(p *planner, s *snapshot.Snapshot, boxes []*skip.Stats) *forecast {
	fc := &forecast{keys: p.keys, fields: s.Schema.Fields()}
	partitions := map[value.Key][]*snapshot.File{}
	var clustered []*snapshot.File
	ofFiles := false
	for f := range s.Files() {
		partitions[f.Partition] = append(partitions[f.Partition], f)
		ofFiles = ofFiles || len(boxes) > 0 && f.Stats == boxes[0]
		if p.current(f) {
			clustered = append(clustered, f)
		}
	}
	for _, files := range partitions {
		bytes := float64(sum(files, dataBytes))
		cells := max(1, math.Round(bytes/float64(p.target)))
		if !ofFiles {
			cells *= math.Ceil(float64(sum(files, (*snapshot.File).LiveRows)) / cells / float64(p.groupRows))
		}
		fc.cells += cells
		fc.cubes += max(1, bytes/float64(p.Properties.MaxCubeBytes)) / float64(len(partitions))
		fc.partitions = append(fc.partitions, skip.Merge(statsOf(files)))
	}
	fc.cells *= float64(sum(boxes, func(b *skip.Stats) int64 { return b.Rows })) / float64(s.Totals.LiveRows+s.Totals.DeletedRows)

	runs := groupRuns(clustered)
	if len(runs) == len(partitions) && int64(len(clustered)) == s.Totals.Files && s.Totals.DeletedRows == 0 &&
		!slices.ContainsFunc(clustered, func(f *snapshot.File) bool { return !alike(f.Cluster.TargetBytes, p.target) }) {
		fc.model, fc.rebuilt = boxes, true
	} else if len(runs) > 0 {
		if largest := slices.MaxFunc(runs, byRows); len(largest.files) >= 8 {
			fc.model = statsOf(largest.files)
		}
	}
	return fc
}

func statsOf(files []*snapshot.File) []*skip.Stats {
	stats := make([]*skip.Stats, len(files))
	for i, f := range files {
		stats[i] = f.Stats
	}
	return stats
}

// depth returns the forecast for a column that has bounds.
func (fc *forecast) depth(leaf column.Leaf) float64 {
	model := rangesOf(fc.model, leaf)
	if fc.rebuilt {
		return model.meanDepth()
	}
	// A value lies in some of the partitions, in each of their cubes, and there in some cells.
	overlaps := fc.cubes
	if r := rangesOf(fc.partitions, leaf); len(r.own) > 0 {
		overlaps *= r.meanDepth()
	}
	cells := max(1, fc.cells/float64(len(fc.partitions))/fc.cubes)
	slabs := fc.slabs(leaf, cells)
	if n := float64(len(model.own)); n >= 8 {
		slabs = min(math.Pow(cells, math.Log(n/model.meanDepth())/math.Log(n)), fc.distinct(leaf))
	}
	return max(1, overlaps*cells/slabs)
}

// slabs returns how many ranges a column is cut into if the keys are independent: 10 for 100 cells on
// two keys. A key with fewer values than that leaves more cuts to the others.
func (fc *forecast) slabs(leaf column.Leaf, cells float64) float64 {
	if !slices.Contains(fc.keys, leaf) {
		return 1
	}
	var counts []float64
	for _, key := range fc.keys {
		counts = append(counts, fc.distinct(key))
	}
	slices.Sort(counts)
	var each float64
	for i, count := range counts {
		each = math.Pow(cells, 1/float64(len(counts)-i))
		cells /= min(each, count)
	}
	return min(each, fc.distinct(leaf))
}

// distinct returns a limit on the values that a column has in one partition.
func (fc *forecast) distinct(leaf column.Leaf) float64 {
	column, _ := column.Of(fc.fields, leaf)
	whole := arrow.IsInteger(column.Type.ID()) || column.Type.ID() == arrow.BOOL
	most := 1.0
	for _, stats := range fc.partitions {
		b := stats.Of(leaf)
		if value.Compare(b.Min, b.Max) == 0 {
			continue
		}
		if !whole {
			return math.Inf(1)
		}
		most = max(most, b.Max.Float()-b.Min.Float()+1)
	}
	return most
}
