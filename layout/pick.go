package layout

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/layout/cost"
	"flightd/layout/order"
	"flightd/skip"
)

// Request is one OPTIMIZE.
type Request struct {
	// Full rebuilds every unsealed cube and every cube with other keys. Purge also rewrites
	// every file that snapshot.Schema.NeedsPurge picks.
	Full, Purge bool
	// Where keeps to the files that may match, and MaxBytes, unless 0, bounds their total size.
	Where    *predicate.Filter
	MaxBytes int64
	// ExtraRows is how many more rows may be rewritten to merge runs that the rules would leave.
	ExtraRows int64
	// Properties are the table's, with any that the request overrides.
	Properties snapshot.Properties
	// Learning is for a table under CLUSTER BY AUTO. While it has no keys, small files are only merged.
	Learning Learning
}

// Learning is what the filters call for in a table under CLUSTER BY AUTO.
type Learning struct {
	Keys   []column.Leaf
	Demand *cost.Demand
	// FilterCount and Fit go into the Cluster of each new file.
	FilterCount int64
	Fit         *snapshot.Fit
	// Refit holds clustered files that are to be laid out again, together with the unclustered ones.
	Refit map[snapshot.FileID]bool
}

// Plan is the work of one OPTIMIZE.
type Plan struct {
	// Bins share no file. Each is one commit; they are meant to run in order.
	Bins []Bin
	// Reasons says why files were picked, or why none were.
	Reasons []string
}

// Rows counts the rows that the plan copies.
func (p Plan) Rows() int64 { return sum(p.Bins, Bin.Rows) }

// Bin is one rewrite, of files of one partition.
type Bin struct {
	// Files are in order of id.
	Files []*snapshot.File
	// Cluster is the clustering metadata of the new files, without their quantiles. If it is nil, rows keep
	// their order.
	Cluster *snapshot.Cluster
	// OtherRows summarizes each key of Cluster over the partition's other rows. Filters range over
	// all rows, so cells are made square in ranks among all rows, not among the bin's.
	OtherRows [][]order.WeightedValue
	// Demand is set in place of OtherRows if Cluster has the Learned layout.
	Demand *cost.Demand
	// GroupSizes is for a bin without Cluster. With 3 and 2, the first three files are concatenated, and
	// so are the next two. If it is nil, each file is copied by itself with its row groups and Cluster.
	GroupSizes []int

	TargetBytes int64
	GroupRows   int
	// PlainBytes is about the decoded size of the live rows.
	PlainBytes int64
	// Fingerprint is the plan's fingerprint in the last bin of a complete plan, and otherwise 0. It goes
	// into the Cluster of each new file.
	Fingerprint uint32
}

// Rows counts the rows that the rewrite copies.
func (b Bin) Rows() int64 { return sum(b.Files, (*snapshot.File).LiveRows) }

// Groups returns about how many row groups the rewrite makes. Every file has at least one.
func (b Bin) Groups() float64 {
	return max(1, float64(b.Rows())/float64(b.GroupRows), float64(sum(b.Files, dataBytes))/float64(b.TargetBytes))
}

// Bytes returns the size on disk of the files that the rewrite replaces.
func (b Bin) Bytes() int64 { return sum(b.Files, diskBytes) }

// A planner holds what the partitions of one plan share.
type planner struct {
	Request
	keys      []column.Leaf
	layout    snapshot.Layout
	judge     *skip.Judge
	target    int64
	groupRows int
	rowBytes  int64
	// needsPurge is set for a purge.
	needsPurge func(*snapshot.File) bool
	// converged is set if the last plan was complete, and no appends, deletes or properties call for another.
	converged bool
	// bytesLeft is what is left of MaxBytes.
	bytesLeft int64
	// postponed holds the files that MaxBytes kept out.
	postponed map[*snapshot.File]bool

	bins  []Bin
	tally tally
}

// Pick plans an OPTIMIZE. Its time is about linear in the number of files.
func Pick(s *snapshot.Snapshot, r Request) Plan {
	p := newPlanner(s, r)
	partitions := map[value.Key][]*snapshot.File{}
	var newest *snapshot.File
	changed := len(r.Learning.Refit) > 0
	for f := range s.Files() {
		partitions[f.Partition] = append(partitions[f.Partition], f)
		changed, newest = changed || f.Cluster == nil || p.tooManyDeletes(f), f
	}
	// A plan predicts the sizes and boxes of its new files only roughly, so the rules may apply again
	// to the real ones. The fingerprint keeps a second OPTIMIZE from merging them.
	p.converged = !changed && newest != nil && newest.Cluster.Fingerprint == p.fingerprint()
	for _, key := range slices.Sorted(maps.Keys(partitions)) {
		if len(p.keys) == 0 {
			p.compact(partitions[key])
		} else {
			p.cluster(partitions[key])
		}
	}
	if len(p.bins) > 0 && r.Where == nil && len(p.postponed) == 0 {
		p.bins[len(p.bins)-1].Fingerprint = p.fingerprint()
	}
	return Plan{Bins: p.bins, Reasons: p.reasons(s)}
}

func newPlanner(s *snapshot.Snapshot, r Request) *planner {
	p := &planner{
		Request:   r,
		keys:      keyLeaves(s.Definition),
		judge:     skip.NewJudge(r.Where),
		target:    TargetFileBytes(s, r.Properties),
		groupRows: GroupRows(s.Totals.LiveRows, len(s.Schema.Columns)),
		bytesLeft: cmp.Or(r.MaxBytes, math.MaxInt64),
		postponed: map[*snapshot.File]bool{},
	}
	if r.Purge {
		p.needsPurge = s.Schema.NeedsPurge()
	}
	p.layout = order.Effective(r.Properties.Layout, len(p.keys))
	if s.ClusterByAuto {
		p.keys, p.layout = sortLeaves(slices.Clone(r.Learning.Keys)), snapshot.Learned
	}
	for _, field := range s.Schema.Fields() {
		p.rowBytes += leastRowBytes([]arrow.Field{{Type: field.Type}})
	}
	return p
}

// keyLeaves returns a table's keys as a Cluster holds them.
func keyLeaves(d *snapshot.Definition) []column.Leaf {
	var leaves []column.Leaf
	for _, key := range d.Keys() {
		for _, column := range column.Leaves(d.Schema.Fields(), key) {
			leaves = append(leaves, column.Leaf)
		}
	}
	leaves = sortLeaves(leaves)
	return leaves[:min(len(leaves), snapshot.MaxKeys)]
}

func sortLeaves(leaves []column.Leaf) []column.Leaf {
	slices.SortFunc(leaves, func(a, b column.Leaf) int {
		return cmp.Or(cmp.Compare(a.Column, b.Column), cmp.Compare(a.Node, b.Node))
	})
	return slices.Compact(leaves)
}

// fingerprint hashes the settings that decide which runs merge. It is never 0.
func (p *planner) fingerprint() uint32 {
	const rules = 2 // Raise it when the rules pick more than before, to have every table planned again.
	q, keys := p.Properties, p.keys
	if p.layout == snapshot.Learned {
		keys = nil
	}
	return 1 | crc32.ChecksumIEEE(fmt.Append(nil, rules, keys, p.layout, q.TargetFileBytes, q.Incremental,
		q.AutoRecluster, q.MinOffendingFiles, q.MinOverlapThreshold, q.MaxCubeBytes))
}

// current reports whether a file is clustered by the present keys and layout. A learned file is, whatever its keys:
// only its cost says when to lay it out again.
func (p *planner) current(f *snapshot.File) bool {
	return f.Cluster != nil && f.Cluster.Layout == p.layout && (p.layout == snapshot.Learned || slices.Equal(f.Cluster.Keys, p.keys))
}

// tooManyDeletes reports whether a file's deleted rows call for a rewrite. Files clustered under
// other keys are rewritten only by a purge.
func (p *planner) tooManyDeletes(f *snapshot.File) bool {
	if p.Purge {
		return p.needsPurge(f)
	}
	return (f.Cluster == nil || p.current(f)) && float64(f.DeletedRows()) > p.Properties.DeletedRatioThreshold*float64(f.Rows)
}

func (p *planner) matches(f *snapshot.File) bool {
	if p.judge.Verdict(f.Stats) == skip.None {
		p.tally.add(unmatched, f)
		return false
	}
	return true
}

// take picks all of the files for a reason, or none if they would pass MaxBytes.
func (p *planner) take(why reason, files ...*snapshot.File) bool {
	bytes := sum(files, diskBytes)
	if bytes > p.bytesLeft {
		p.postpone(files...)
		return false
	}
	p.bytesLeft -= bytes
	p.tally.add(why, files...)
	return true
}

func (p *planner) postpone(files ...*snapshot.File) {
	for _, f := range files {
		if !p.postponed[f] {
			p.postponed[f] = true
			p.tally.add(overMaxBytes, f)
		}
	}
}

// add completes a bin and appends it to the plan.
func (p *planner) add(bin Bin) {
	slices.SortFunc(bin.Files, byID)
	bin.TargetBytes = p.target
	bin.PlainBytes = sum(bin.Files, func(f *snapshot.File) int64 { return max(plainBytes(f), p.rowBytes*f.LiveRows()) })
	p.bins = append(p.bins, bin)
}

func byID(a, b *snapshot.File) int { return cmp.Compare(a.ID, b.ID) }
